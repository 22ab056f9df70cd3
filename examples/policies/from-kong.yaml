# headgate import examples/policies/from-kong.yaml
_format_version: "3.0"

plugins:
  - name: rate-limiting
    config:
      minute: 120
      day: 20000
      policy: redis
      redis:
        host: 127.0.0.1
        database: 2
        password: "{vault://env/redis-password}"
        timeout: 300

consumers:
  - username: warehouse
    plugins:
      - name: rate-limiting
        config:
          minute: 3000
          policy: redis
