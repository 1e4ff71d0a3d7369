# A filter for git that keeps Git LFS's pointers and its store, so that the tests need only git.
set -e
place() { echo "$(git rev-parse --git-common-dir)/lfs/objects/$(echo "$1" | cut -c1-2)/$(echo "$1" | cut -c3-4)"; }
if [ "$1" = smudge ]; then
  digest=$(sed -n 's/^oid sha256://p')
  exec cat "$(place "$digest")/$digest"
fi
draft=$(mktemp)
cat > "$draft"
digest=$(sha256sum < "$draft" | cut -c1-64)
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "$digest" "$(wc -c < "$draft")"
mkdir -p "$(place "$digest")"
mv -n "$draft" "$(place "$digest")/$digest" || true
rm -f "$draft"
