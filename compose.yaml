# PostgreSQL, the server and two workers. First put these in a file named .env, each a long random word:
#   POSTGRES_PASSWORD=...
#   PARETOBOARD_TOKEN=...
# Then: docker compose up --build --scale worker=4
x-paretoboard: &paretoboard
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    database:
      condition: service_healthy

x-database-url: &database-url
  PARETOBOARD_DATABASE_URL: postgresql://paretoboard:${POSTGRES_PASSWORD:?set it in .env}@database/paretoboard

services:
  database:
    image: postgres:17
    restart: unless-stopped
    command: ["postgres", "-c", "max_connections=300"]
    environment:
      POSTGRES_USER: paretoboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=paretoboard"]
      interval: 2s
      retries: 30

  server:
    <<: *paretoboard
    command: ["serve", "--host", "0.0.0.0", "--workers", "0"]
    environment:
      <<: *database-url
      PARETOBOARD_TOKEN: ${PARETOBOARD_TOKEN:-}
      PARETOBOARD_READ_TOKEN: ${PARETOBOARD_READ_TOKEN:-}
    ports:
      - "${PARETOBOARD_PUBLISH:-127.0.0.1:8000}:8000"

  worker:
    <<: *paretoboard
    command: ["worker", "--workers", "1"]
    environment: *database-url
    healthcheck:
      disable: true
    deploy:
      replicas: 2

volumes:
  database:
