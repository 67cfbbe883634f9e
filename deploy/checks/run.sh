#!/bin/sh
# Brings up docker-compose.yml with its default run, checks it, and takes it down.
# The host needs no Python: each check is piped into a container.
set -eu
cd "$(dirname "$0")/../.."

# A project, folder and port of its own leave a real federation on this host alone.
FEDERATION=$(mktemp -d)
export FEDERATION COMPOSE_PROJECT_NAME="fedsieve-test-$$" FLEET_ADDRESS=127.0.0.1:0
export SITES=7 SERVER_NAME=server DEFENSE='' DEFENSE_OPTIONS='' ATTACK='' ATTACK_OPTIONS=''
export ATTACK_STRENGTH='' DATASET='' DATA_DIR='' ROUNDS='' WATCH='' SETTINGS=''

clean_up() {
    status=$?
    docker compose down --timeout 5 >/dev/null 2>&1 || true
    if [ $status = 0 ]; then
        rm -rf "$FEDERATION"
    else
        echo "FAILED. The run's files are in $FEDERATION." >&2
    fi
}
trap clean_up EXIT
trap 'exit 130' INT TERM

fail() { echo "$1" >&2; exit 1; }
healthy() { docker compose ps --format '{{.Health}}' | grep -cx healthy; }

docker compose build
started=$(date +%s)
docker compose up &
up=$!

until [ "$(healthy)" = $((SITES + 1)) ]; do
    kill -0 $up 2>/dev/null || fail "Compose ended before the server and every site were healthy."
    [ $(($(date +%s) - started)) -lt 300 ] || fail "Not every container is healthy after 300 s."
    sleep 3
done
for service in $(docker compose ps --services --status running); do
    [ "$(docker compose exec -T "$service" id -u)" != 0 ] || fail "$service runs as root."
done
echo "ok: the server and the sites are healthy, and none runs as root"
published=$(docker ps --filter "label=com.docker.compose.project=$COMPOSE_PROJECT_NAME" --format '{{.Ports}}' | xargs)
expr "$published" : '127\.0\.0\.1:[0-9]*->9092/tcp$' >/dev/null || fail "Published: $published"
echo "ok: only the Fleet API is published, on loopback"
docker compose exec -T site-0 python - <deploy/checks/from_site.py

wait $up || fail "The run failed."
echo "ok: Compose ended by itself after $(($(date +%s) - started)) s"
docker compose run --rm --no-deps -T hand-over python - <deploy/checks/results.py
[ -z "$(find "$FEDERATION" ! -user "$(ls -dn . | awk '{print $3}')")" ] ||
    fail "Some results do not belong to the checkout's owner."
echo "ok: the checkout's owner owns every result"
