# Run `covey init` once for the passwords, then `docker compose up --build --detach --wait`. See docs/deployment.md.

x-service: &service
  restart: unless-stopped
  logging:
    driver: local

x-covey: &covey
  <<: *service
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-database: &database
  COVEY_DATABASE_URL: postgresql+psycopg://covey:${COVEY_POSTGRES_PASSWORD:?run covey init}@postgres:5432/covey

x-broker: &broker
  COVEY_BROKER_URL: redis://:${COVEY_REDIS_PASSWORD:?run covey init}@redis:6379/0

# The router and the workers: they read .env for the model, its key and any other setting.
x-member: &member
  <<: *covey
  env_file: .env
  environment:
    <<: [*database, *broker]
    COVEY_API_KEY: ${COVEY_API_KEY:?run covey init}
    # In .env these are places on the host.
    COVEY_HOME: /home/covey/.covey
    COVEY_AGENTS_DIR: /srv/covey/agents
    HF_HOME: /home/covey/models
    OLLAMA_HOST: ${COVEY_OLLAMA_HOST:-http://host.docker.internal:11434}
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes:
    - models:/home/covey/models
    - type: bind
      source: ${COVEY_AGENTS_DIR:-./my-agents}
      target: /srv/covey/agents
      read_only: true
    - type: bind
      source: ./covey.toml
      target: /srv/covey/covey.toml
      read_only: true
  # Time for a worker to hand its tasks back.
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

# A first start downloads the models.
x-check: &check
  interval: 30s
  timeout: 20s
  retries: 3
  start_period: 10m

services:
  postgres:
    <<: *service
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: covey
      POSTGRES_PASSWORD: ${COVEY_POSTGRES_PASSWORD:?run covey init}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the temporary server of a first start listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, covey]
      interval: 5s
      retries: 20

  redis:
    <<: *service
    image: redis:8
    user: redis
    # It saves nothing: PostgreSQL owns every task. The password goes in by standard input, out of sight of `ps`.
    command:
      - sh
      - -c
      - |
        exec redis-server - --maxmemory-policy noeviction --save "" <<END
        requirepass "$$REDISCLI_AUTH"
        END
    environment:
      REDISCLI_AUTH: ${COVEY_REDIS_PASSWORD:?run covey init}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      retries: 20

  migrate:
    <<: *covey
    command: [covey, db, upgrade]
    environment: *database
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  router:
    <<: *member
    command: [covey, router, --host, 0.0.0.0, --port, "8000"]
    ports: ["${COVEY_PUBLISH_ADDRESS:-127.0.0.1}:${COVEY_PORT:-8000}:8000"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker-image:
    <<: *member
    command: [covey, worker, --queues, image]
    healthcheck:
      <<: *check
      test: [CMD, covey, worker, --queues, image, --ping]

  worker-taxonomy:
    <<: *member
    command: [covey, worker, --queues, taxonomy]
    healthcheck:
      <<: *check
      test: [CMD, covey, worker, --queues, taxonomy, --ping]

  worker-research:
    <<: *member
    command: [covey, worker, --queues, research]
    healthcheck:
      <<: *check
      test: [CMD, covey, worker, --queues, research, --ping]

  worker-judge:
    <<: *member
    command: [covey, worker, --queues, judge]
    healthcheck:
      <<: *check
      test: [CMD, covey, worker, --queues, judge, --ping]

  worker-general:
    <<: *member
    command: [covey, worker, --queues, general]
    healthcheck:
      <<: *check
      test: [CMD, covey, worker, --queues, general, --ping]

  flower:
    <<: *covey
    command: [covey, flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *broker
      COVEY_FLOWER_PASSWORD: ${COVEY_FLOWER_PASSWORD:?run covey init}
    ports: ["127.0.0.1:${COVEY_FLOWER_PORT:-5555}:5555"]
    mem_limit: 512m
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

volumes:
  postgres:
  models:
