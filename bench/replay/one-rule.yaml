rate_limits:
  - { scope: ip, limit: 100, window: 1m }
