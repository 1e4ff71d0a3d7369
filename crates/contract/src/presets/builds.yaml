# What a Dockerfile's steps may always read: the public package registries.
version: 1
stage: bounded
limits: {body: 64KiB}
allow:
  - "@apt"
  - "@cargo"
  - "@github"
  - "@go"
  - "@huggingface"
  - "@maven"
  - {to: pypi.org, methods: [GET, HEAD]}
  - {to: files.pythonhosted.org, methods: [GET, HEAD]}
  - {to: registry.npmjs.org, methods: [GET, HEAD]}
  - {to: registry.yarnpkg.com, methods: [GET, HEAD]}
  - {to: conda.anaconda.org, methods: [GET, HEAD]}
  - {to: repo.anaconda.com, methods: [GET, HEAD]}
  - {to: dl-cdn.alpinelinux.org, methods: [GET, HEAD]}
  - {to: rubygems.org, methods: [GET, HEAD]}
  - {to: index.rubygems.org, methods: [GET, HEAD]}
