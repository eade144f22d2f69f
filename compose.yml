# Put the variables in a file named .env beside this one. docs/server.md lists them.
x-pullwright: &pullwright
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 11m
  depends_on:
    postgres: {condition: service_healthy}
  environment:
    PULLWRIGHT_DATABASE_URL: postgresql://pullwright:${POSTGRES_PASSWORD:?put letters and digits in .env}@postgres/pullwright
    PULLWRIGHT_GITHUB_APP_ID:
    PULLWRIGHT_GITHUB_APP_PRIVATE_KEY:
    PULLWRIGHT_WEBHOOK_SECRET:
    PULLWRIGHT_SECRET: # Workers need it to use an App that was created in the web app.
    PULLWRIGHT_PUBLIC_URL:
    GITHUB_TOKEN:
    GITHUB_SERVER_URL:
    ANTHROPIC_API_KEY:
    ANTHROPIC_BASE_URL:
    ANTHROPIC_WORKSPACE_ID:
    OPENAI_API_KEY:
    OPENAI_BASE_URL: # For another provider, add its variables here: see docs/models.md.
  configs:
    - {source: accounts, target: /data/config.yml}
  # The sandbox makes user namespaces and mounts its own /proc, which Docker's defaults forbid. It needs no capability.
  # An Ubuntu 24.04 host also needs: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  cap_drop: [ALL]

services:
  server:
    <<: *pullwright
    ports: ["127.0.0.1:8710:8710"]
    volumes: ["server:/data"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8710/healthz')"]
  worker:
    <<: *pullwright
    command: [worker]
    deploy: {replicas: 0} # docker compose up --scale worker=3
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment: {POSTGRES_USER: pullwright, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -U, pullwright, -h, 127.0.0.1], interval: 3s, retries: 20}

configs:
  accounts:
    content: |
      accounts:
        default: {}

volumes: {server: {}, postgres: {}}
