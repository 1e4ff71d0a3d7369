"""Checks a bundle with Python and OpenSSL alone: check_bundle.py BUNDLE PUBLIC_KEY.pem"""

import base64
import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def signed_payload(bundle: Path, key: str) -> bytes:
    envelope = json.loads((bundle / "seal.json").read_bytes())
    kind, payload = envelope["payloadType"].encode(), base64.b64decode(envelope["payload"])
    with tempfile.TemporaryDirectory() as folder:
        message, signature = Path(folder, "message"), Path(folder, "signature")
        message.write_bytes(b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload))
        signature.write_bytes(base64.b64decode(envelope["signatures"][0]["sig"]))
        command = ["openssl", "pkeyutl", "-verify", "-rawin", "-pubin", "-inkey", key]
        if subprocess.run([*command, "-in", message, "-sigfile", signature], check=False).returncode:
            sys.exit("this key did not make the seal")
    return payload


def main(bundle: Path, key: str) -> None:
    statement = json.loads(signed_payload(bundle, key))
    sealed = {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]}
    files = [path for path in bundle.rglob("*") if path.is_file() and path != bundle / "seal.json"]
    if sealed != {str(path.relative_to(bundle)): sha256(path.read_bytes()) for path in files}:
        sys.exit("the files are not the sealed ones")
    head = "0" * 64
    for line in (bundle / "events.jsonl").read_bytes().splitlines():
        if json.loads(line)["prev"] != head:
            sys.exit("the chain of events is broken")
        head = sha256(line)
    if head != statement["predicate"]["head"]:
        sys.exit("the chain does not end where the seal says")
    print("intact")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2])
