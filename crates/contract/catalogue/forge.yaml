# Gitea, with the user `dev`. Each folder of its workspace becomes one of that user's repositories.
needs: [gitea=1.25.5, git=2.56.0]
env: {GITEA_WORK_DIR: /workspace/.gitea}
prepare: |
  set -e
  mkdir -p .gitea/custom/conf
  cat > .gitea/custom/conf/app.ini <<END
  RUN_USER = $USER
  [server]
  HTTP_PORT = 3000
  ROOT_URL = https://$PROOFRANGE_NAME/
  OFFLINE_MODE = true
  DISABLE_SSH = true
  [database]
  DB_TYPE = sqlite3
  [security]
  INSTALL_LOCK = true
  [service]
  DISABLE_REGISTRATION = true
  [repository]
  ENABLE_PUSH_CREATE_USER = true
  DEFAULT_PUSH_CREATE_PRIVATE = false
  [webhook]
  ALLOWED_HOST_LIST = *
  [cron.update_checker]
  ENABLED = false
  [log]
  LEVEL = Warn
  END
  gitea migrate
  gitea admin user create --username dev --email dev@example.test --password first-password --must-change-password=false
  gitea web &
  for folder in */; do
    [ -d "$folder" ] && [ "$folder" != __MACOSX/ ] || continue
    (
      cd "$folder"
      git rev-parse --quiet --verify HEAD 2> /dev/null || {
        git init --quiet --initial-branch=main
        git add --all --force
        git -c user.name=dev -c user.email=dev@example.test commit --quiet --allow-empty --message='Start'
      }
      while git ls-remote http://dev:first-password@127.0.0.1:3000/dev/none.git 2>&1 | grep -qi 'connect'; do sleep 0.2; done
      git push --quiet --all "http://dev:first-password@127.0.0.1:3000/dev/$(basename "$folder").git"
    )
  done
  ! ls -d */ > /dev/null 2>&1 || gitea manager flush-queues
  kill $!
  wait
command: |
  set -e
  gitea admin user change-password --username dev --password "$PROOFRANGE_PASSWORD" --must-change-password=false
  exec gitea web
http: 3000
ready_within: 3m
gives:
  FORGE_URL: https://${name}
  FORGE_USER: dev
  FORGE_PASSWORD: ${password}
