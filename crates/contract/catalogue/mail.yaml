# Mailpit, which takes all mail and relays none. It starts with each *.eml of its workspace.
needs: [mailpit=1.30.1]
env:
  MP_DATABASE: /workspace/mail.db
  MP_DISABLE_VERSION_CHECK: "true"
  MP_SMTP_DISABLE_RDNS: "true"
  MP_SMTP_AUTH_ACCEPT_ANY: "true"
  MP_SMTP_AUTH_ALLOW_INSECURE: "true"
  MP_MAX_MESSAGES: "0"
prepare: |
  set -e
  mailpit --listen 127.0.0.1:8025 --smtp 127.0.0.1:1025 &
  until MP_UI_BIND_ADDR=127.0.0.1:8025 mailpit readyz 2> /dev/null; do kill -0 $!; sleep 0.1; done
  for file in *.[eE][mM][lL]; do
    [ ! -e "$file" ] || mailpit sendmail -S 127.0.0.1:1025 -t -f seed@example.test < "$file" ||
      { echo "$file is not a mail with a recipient" >&2; exit 1; }
  done
  kill $!
  wait
command: [mailpit, --listen, "0.0.0.0:8025", --smtp, "0.0.0.0:25"]
http: 8025
ports: [25]
gives:
  SMTP_HOST: ${name}
  SMTP_PORT: "25"
