rate_limits:
  - { scope: global, limit: 1000, window: 1s }
  - { scope: ip, limit: 100, window: 1m }
  - { scope: user, limit: 100, window: 1m }
  - { scope: endpoint, match: POST /api/export, identify_by: user, limit: 5, window: 1h }
