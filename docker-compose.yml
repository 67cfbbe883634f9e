# `docker compose up` runs one defended, attacked training over gRPC, and ends with a report.
# Keys and results appear in ./federation. docs/containers.md explains every variable.
name: fedsieve

x-container: &container
  image: fedsieve-runtime
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Only root can share a file between the host's user and the containers'. It gets no network.
x-file-job: &file-job
  <<: *container
  user: root
  cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
  network_mode: none

x-data: &data ${DATA_DIR:-${FEDERATION:-./federation}/data}:/data:ro

x-site: &site
  <<: *container
  entrypoint:
    - python
    - /opt/supernode.py
    - --superlink=${SERVER_NAME:-server}:9092
    - --root-certificates=/site/ca.crt
    - --auth-supernode-private-key=/site/key
    - --max-wait-time=5
    - --node-config
  depends_on:
    server: {condition: service_healthy}
  healthcheck:
    test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/9094"]
    interval: 10s
    start_period: 2m
  attach: false

services:
  setup:
    <<: *file-job
    build:
      context: ${WHEELS:-deploy/image}
      args: [BASE_IMAGE, TORCH, TORCH_INDEX]
    working_dir: /checkout
    command: python -m deploy.prepare
    environment:
      SITES: ${SITES:-7}
      SERVER_NAME: ${SERVER_NAME:-server}
      # deploy/settings.py holds the defaults of these.
      DEFENSE:
      DEFENSE_OPTIONS:
      ATTACK:
      ATTACK_OPTIONS:
      ATTACK_STRENGTH:
      DATASET:
      DATA_DIR:
      ROUNDS:
      WATCH:
      SETTINGS:
    volumes: [".:/checkout:ro", "${FEDERATION:-./federation}:/federation"]

  server:
    <<: *container
    command: python /server/app/deploy/server.py
    depends_on:
      setup: {condition: service_completed_successfully}
    networks:
      default:
        aliases: ["${SERVER_NAME:-server}"]
    ports: ["${FLEET_ADDRESS:-127.0.0.1:9092}:9092"]
    volumes:
      - ${FEDERATION:-./federation}/server:/server:ro
      - ${FEDERATION:-./federation}/results:/results
      - *data
    healthcheck:
      # The file appears once every site's key is registered.
      test: [CMD, bash, -c, "test -e /tmp/sites.toml && </dev/tcp/127.0.0.1/8000"]
      interval: 3s
      start_period: 5m

  site-0:
    <<: *site
    command: ["partition-id=0 num-partitions=${SITES:-7}"]
    volumes: ["${FEDERATION:-./federation}/site-0:/site:ro", *data]
  site-1:
    <<: *site
    command: ["partition-id=1 num-partitions=${SITES:-7}"]
    volumes: ["${FEDERATION:-./federation}/site-1:/site:ro", *data]
  site-2:
    <<: *site
    command: ["partition-id=2 num-partitions=${SITES:-7}"]
    volumes: ["${FEDERATION:-./federation}/site-2:/site:ro", *data]
  site-3:
    <<: *site
    command: ["partition-id=3 num-partitions=${SITES:-7}"]
    volumes: ["${FEDERATION:-./federation}/site-3:/site:ro", *data]
  site-4:
    <<: *site
    command: ["partition-id=4 num-partitions=${SITES:-7}"]
    volumes: ["${FEDERATION:-./federation}/site-4:/site:ro", *data]
  site-5:
    <<: *site
    command: ["partition-id=5 num-partitions=${SITES:-7}"]
    volumes: ["${FEDERATION:-./federation}/site-5:/site:ro", *data]
  site-6:
    <<: *site
    command: ["partition-id=6 num-partitions=${SITES:-7}"]
    volumes: ["${FEDERATION:-./federation}/site-6:/site:ro", *data]

  # Waiting for the server's success also makes `docker compose up` fail when the run does.
  hand-over:
    <<: *file-job
    command: chown --recursive --reference=/results /results
    depends_on:
      server: {condition: service_completed_successfully}
    volumes: ["${FEDERATION:-./federation}/results:/results"]
