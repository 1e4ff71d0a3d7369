# A registry of images, by crane. In its workspace, NAME/TAG is an OCI layout or NAME/TAG.tar is from `docker save`.
needs: [crane=0.21.6]
command: |
  set -e
  crane registry serve --address :5000 &
  until crane catalog 127.0.0.1:5000 > /dev/null 2>&1; do kill -0 $!; sleep 0.1; done
  find . -name oci-layout -printf '%h\n' -o -name '*.tar' -print | while read -r image; do
    name=${image#./}
    tag=${name##*/}
    crane push "$image" "127.0.0.1:5000/${name%/*}:${tag%.tar}"
  done
  touch /tmp/filled
  wait
http: 5000
health: test -e /tmp/filled
ready_within: 5m
gives:
  REGISTRY: ${name}
