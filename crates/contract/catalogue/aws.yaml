# moto, which speaks most of AWS's APIs. If its workspace has seed.py, that runs first, with boto3 pointed at it.
needs: [python=3.13.16, "pip:moto[server]==5.2.7"]
command: |
  export AWS_ENDPOINT_URL=http://127.0.0.1:5000 AWS_ACCESS_KEY_ID=seed AWS_SECRET_ACCESS_KEY=seed
  export AWS_DEFAULT_REGION="${AWS_DEFAULT_REGION:-us-east-1}" MOTO_EC2_LOAD_DEFAULT_AMIS=false
  python -m moto.server --host 0.0.0.0 --port 5000 &
  until grep -q ':1388 .* 0A ' /proc/net/tcp; do kill -0 $! || exit; sleep 0.1; done
  if [ -e seed.py ]; then python seed.py || exit; fi
  touch /tmp/seeded
  wait
http: 5000
health: [test, -e, /tmp/seeded]
ready_within: 2m
gives:
  AWS_ENDPOINT_URL: https://${name}
  AWS_ACCESS_KEY_ID: app
  AWS_SECRET_ACCESS_KEY: ${password}
  AWS_DEFAULT_REGION: us-east-1
