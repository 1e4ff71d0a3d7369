# SeaweedFS, as S3. Each folder of its workspace becomes a bucket. Only the S3 port is open to other hosts.
needs: [seaweedfs=4.18]
env:
  SERVER: weed server -dir=.seaweed -ip=127.0.0.1 -filer -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=200 -volume.preStopSeconds=0
prepare: |
  set -e
  mkdir .seaweed
  $SERVER &
  # 49C8 is 18888, the filer's port for gRPC.
  until echo volume.list | weed shell -master=127.0.0.1:9333 | grep -q 'free:[1-9]' && grep -q ':49C8 .* 0A ' /proc/net/tcp*; do
    kill -0 $!
    sleep 0.2
  done
  for folder in */; do
    [ -d "$folder" ] && [ "$folder" != __MACOSX/ ] || continue
    echo "s3.bucket.create -name ${folder%/}" | weed shell -master=127.0.0.1:9333 -filer=127.0.0.1:8888
    weed filer.copy "${folder%/}" http://127.0.0.1:8888/buckets/ > /tmp/copied 2>&1
    if grep 'copy file error' /tmp/copied; then exit 1; fi
  done
  kill $!
  wait
command: |
  export AWS_ACCESS_KEY_ID=app AWS_SECRET_ACCESS_KEY="$PROOFRANGE_PASSWORD"
  exec $SERVER -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
http: 8333
health: |
  echo volume.list | weed shell -master=127.0.0.1:9333 | grep -q 'free:[1-9]'
ready_within: 2m
gives:
  AWS_ENDPOINT_URL_S3: https://${name}
  AWS_ACCESS_KEY_ID: app
  AWS_SECRET_ACCESS_KEY: ${password}
  AWS_DEFAULT_REGION: us-east-1
