# docker compose up -d                        one gateway on SQLite
# docker compose --profile signal up -d       the same, with signal-cli
# docker compose up -d replica-1 replica-2    two gateways on PostgreSQL instead; set POSTGRES_PASSWORD in .env
name: approvalbot

x-gateway: &gateway
  build: .
  restart: unless-stopped
  user: "65532:65532"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - { path: .env, required: false }
  # A folder, because a mounted file keeps its old content once an editor has replaced it.
  volumes:
    - ./packaging/docker:/etc/approvalbot:ro
    - state:/var/lib/approvalbot

# Each replica's state folder is a volume of its own, and holds only its lock and socket.
x-replica: &replica
  <<: *gateway
  profiles: [postgres]
  environment:
    APPROVALBOT_CONFIG: /etc/approvalbot/replica.json5
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  volumes:
    - ./packaging/docker:/etc/approvalbot:ro
    - /var/lib/approvalbot
  depends_on:
    postgres: { condition: service_healthy }

services:
  bot:
    <<: *gateway
    ports: ["127.0.0.1:18790:18790"]

  # Its API has no authentication, so it is not published. Set transport.url to http://signal-cli:8080.
  signal-cli:
    profiles: [signal]
    image: ghcr.io/asamk/signal-cli:latest
    restart: unless-stopped
    command: [daemon, --http, "0.0.0.0:8080", --receive-mode, on-connection, --no-receive-stdout, --ignore-attachments, --ignore-stories]
    volumes: ["signal:/var/lib/signal-cli"]

  # It takes the port of bot, so that the two cannot run side by side on different stores.
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:18790:18790"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:18791:18790"]

  postgres:
    profiles: [postgres]
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: approvalbot
      # The image refuses to start without one.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, approvalbot]
      interval: 2s
      retries: 30

volumes:
  state:
  signal:
  postgres:
