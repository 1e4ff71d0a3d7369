# PostgreSQL, with the database `app`. Each *.sql of its workspace is run once, in the order of their names.
needs: [postgresql=18.6]
env: {PGHOST: /tmp, PGUSER: app, PGDATA: /workspace/data, PGOPTIONS: --client-min-messages=warning}
prepare: |
  set -e
  initdb --username=app --auth-local=trust --auth-host=scram-sha-256 --no-sync --encoding=UTF8
  echo 'host all all all scram-sha-256' >> data/pg_hba.conf
  pg_ctl start --wait --log=/tmp/log --options="-k /tmp -h ''"
  createdb app
  for file in *.[sS][qQ][lL]; do
    [ ! -e "$file" ] || psql --quiet --set=ON_ERROR_STOP=1 --file="$file"
  done
  pg_ctl stop --wait
command: |
  set -e
  echo "alter role app password '$PROOFRANGE_PASSWORD'" | postgres --single -F app > /dev/null
  exec postgres -F -h '*' -k /tmp
ports: [5432]
health: [pg_isready]
gives:
  PGHOST: ${name}
  PGUSER: app
  PGPASSWORD: ${password}
  DATABASE_URL: postgresql://app:${password}@${name}/app
