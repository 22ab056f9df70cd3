http:
  middlewares:
    headgate:
      forwardAuth:
        address: http://127.0.0.1:8700/check
        # With true, a trusted sender's X-Forwarded-Uri and -Method replace the real ones.
        trustForwardHeader: false

  routers:
    app:
      rule: PathPrefix(`/`)
      # Keep it ahead of any middleware that rewrites the path.
      middlewares: [headgate]
      service: app

  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
