# Nothing is refused, so every request takes the whole path.
rate_limits:
  - name: ip
    limit: 1000000000
    window: 1m
