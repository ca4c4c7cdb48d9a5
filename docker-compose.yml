# docker compose up                                  one server on SQLite, at 127.0.0.1:8000
# docker compose --profile replicas up proxy         two servers on PostgreSQL behind a proxy, at 127.0.0.1:8080
# docker compose --profile dask up lake dask-worker  a server that fits ./lake on a Dask cluster, at 127.0.0.1:8090

x-lowdim: &lowdim
  build: .
  restart: unless-stopped
  stop_grace_period: 1m
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-replica: &replica
  <<: *lowdim
  profiles: [replicas]
  build: { context: ., args: { EXTRAS: "[postgres]" } }
  # Each replica would make a key of its own, so they must be given one.
  command:
    - sh
    - -c
    - ': "$${LOWDIM_API_KEYS:?set it to a long random key}"; exec lowdim serve --host 0.0.0.0'
  environment:
    LOWDIM_API_KEYS: ${LOWDIM_API_KEYS:-}
    LOWDIM_DATABASE_URL: postgresql://lowdim@postgres/lowdim
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  depends_on:
    postgres: { condition: service_healthy }

x-dask: &dask
  <<: *lowdim
  profiles: [dask]
  build: { context: ., args: { EXTRAS: "[dask]" } }
  networks: [dask]
  healthcheck: { disable: true }
  volumes: ["./lake:/lake:ro", "results:/data"]

services:
  lowdim:
    <<: *lowdim
    ports: ["127.0.0.1:8000:8000"]
    environment:
      LOWDIM_API_KEYS: ${LOWDIM_API_KEYS:-}
    volumes: ["data:/data"]

  postgres:
    image: postgres:17
    profiles: [replicas]
    restart: unless-stopped
    environment:
      POSTGRES_USER: lowdim
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lowdim]
      interval: 2s
      retries: 30
  replica-1: *replica
  replica-2: *replica
  proxy:
    image: caddy:2
    profiles: [replicas]
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    configs: [{ source: caddyfile, target: /etc/caddy/Caddyfile }]
    depends_on: [replica-1, replica-2]

  # Whoever reaches a Dask scheduler can run code on it, so it has a network of its own and no published port.
  dask-scheduler:
    <<: *dask
    command: [dask, scheduler, --no-dashboard]
  dask-worker:
    <<: *dask
    command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --no-dashboard]
    environment: { OPENBLAS_NUM_THREADS: "1" }
    deploy: { replicas: 2 }
    depends_on: [dask-scheduler]
  lake:
    <<: *lowdim
    profiles: [dask]
    build: { context: ., args: { EXTRAS: "[dask]" } }
    networks: [default, dask]
    ports: ["127.0.0.1:8090:8000"]
    environment:
      LOWDIM_API_KEYS: ${LOWDIM_API_KEYS:-}
      LOWDIM_DATA_DIR: /data/store
      LOWDIM_DASK_SCHEDULER: tcp://dask-scheduler:8786
      LOWDIM_SOURCES: '{"lake": "/lake"}'
      LOWDIM_SINKS: '{"results": "/data/results"}'
    volumes: ["./lake:/lake:ro", "results:/data"]
    depends_on: [dask-scheduler]

configs:
  caddyfile:
    content: |
      :8080 {
        reverse_proxy replica-1:8000 replica-2:8000 {
          lb_try_duration 5s
          health_uri /readyz
          health_interval 2s
        }
      }

networks:
  dask: { internal: true }

volumes:
  data:
  postgres:
  results:
