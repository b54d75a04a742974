# SparkX on several processes. docs/operations.md says what goes into .env. For one process, the Dockerfile is enough.
name: sparkx

x-environment: &environment
  SPARKX_SECRET_KEY: ${SPARKX_SECRET_KEY:?put a long random text in .env}
  SPARKX_DATABASE_URL: postgresql://sparkx:${SERVICE_PASSWORD:?put random letters and digits in .env}@postgres/sparkx
  SPARKX_REDIS_URL: redis://:${SERVICE_PASSWORD}@redis:6379/0
  SPARKX_S3_URL: http://sparkx:${SERVICE_PASSWORD}@s3:9000/sparkx
  SPARKX_NEO4J_URL: ${SPARKX_NEO4J_URL:-}
  SPARKX_NEO4J_PASSWORD: ${SERVICE_PASSWORD}
  SPARKX_PUBLIC_URL: ${SPARKX_PUBLIC_URL:-}
  SPARKX_ADMIN_PASSWORD: ${SPARKX_ADMIN_PASSWORD:-}
  SPARKX_LLM_BASE_URL: ${SPARKX_LLM_BASE_URL:-}
  SPARKX_LLM_MODEL: ${SPARKX_LLM_MODEL:-}
  SPARKX_LLM_API_KEY: ${SPARKX_LLM_API_KEY:-}
  SPARKX_LOG_FORMAT: json
  SPARKX_LOG_LEVEL: info
  # Only the proxy can reach the web processes, so its word on a visitor's address is taken.
  FORWARDED_ALLOW_IPS: "*"

x-sparkx: &sparkx
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  environment: *environment
  # It holds only models and caches: the data is in PostgreSQL and S3.
  volumes: [cache:/data]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
    s3: {condition: service_started}

services:
  web-1: &web
    <<: *sparkx
    command: [serve, --no-worker]
  web-2: *web

  worker:
    <<: *sparkx
    command: [worker]
    healthcheck: {disable: true}
    deploy: {replicas: 2}

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["${LISTEN:-127.0.0.1:8189}:8189"]
    volumes: [./deploy/Caddyfile:/etc/caddy/Caddyfile:ro]
    depends_on: [web-1, web-2]

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300, -c, shared_buffers=1GB]
    shm_size: 2g
    environment:
      POSTGRES_USER: sparkx
      POSTGRES_PASSWORD: ${SERVICE_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sparkx]
      interval: 2s
      retries: 30

  redis:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, volatile-lru, --requirepass, "${SERVICE_PASSWORD}"]

  s3:
    # MinIO has withdrawn its images from Docker Hub, so there is no default.
    image: ${S3_IMAGE:?name a MinIO image in .env, such as minio/minio on Quay}
    restart: unless-stopped
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: sparkx
      MINIO_ROOT_PASSWORD: ${SERVICE_PASSWORD}
    volumes: [s3:/data]

  neo4j:
    profiles: [neo4j]
    image: neo4j:5.26
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${SERVICE_PASSWORD}
    volumes: [neo4j:/data]

volumes: {cache: {}, postgres: {}, s3: {}, neo4j: {}}
