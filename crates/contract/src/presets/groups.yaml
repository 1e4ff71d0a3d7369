# The groups that `allow` and `deny` can name after an `@`. `npm` and `pypi` are in registries.rs.
# `reads` may be read, and `queries` take a POST that only reads. If the user has set `variable`, its addresses
# are read in place of those. `calls_home` is what a program asks for by itself.
apt:
  reads: [deb.debian.org, security.debian.org, snapshot.debian.org, archive.ubuntu.com, "*.archive.ubuntu.com", ports.ubuntu.com, security.ubuntu.com, snapshot.ubuntu.com]
cargo:
  reads: [index.crates.io, static.crates.io, crates.io/api/v1/crates/**]
github:
  reads: [github.com, api.github.com, codeload.github.com, raw.githubusercontent.com, objects.githubusercontent.com,
    release-assets.githubusercontent.com]
  queries: [github.com/*/*/git-upload-pack]
go:
  variable: GOPROXY
  reads: [proxy.golang.org, sum.golang.org, storage.googleapis.com/proxy-golang-org-prod/**]
huggingface:
  variable: HF_ENDPOINT
  reads: [huggingface.co, "*.hf.co"]
  queries: [huggingface.co/api/*/*/*/paths-info/**]
maven:
  reads: [repo.maven.apache.org, repo1.maven.org, plugins.gradle.org, plugins-artifacts.gradle.org, services.gradle.org]
browsers:
  calls_home:
    - accounts.google.com./ListAccounts
    - android.clients.google.com.
    - clients2.google.com.
    - content-autofill.googleapis.com.
    - edgedl.me.gvt1.com.
    - mtalk.google.com.
    - optimizationguide-pa.googleapis.com.
    - redirector.gvt1.com.
    - safebrowsingohttpgateway.googleapis.com.
    - update.googleapis.com.
    - www.google.com./async/**
    - aus5.mozilla.org.
    - content-signature-2.cdn.mozilla.net.
    - detectportal.firefox.com.
    - firefox-settings-attachments.cdn.mozilla.net.
    - firefox.settings.services.mozilla.com.
    - incoming.telemetry.mozilla.org.
    - location.services.mozilla.com.
    - push.services.mozilla.com.
