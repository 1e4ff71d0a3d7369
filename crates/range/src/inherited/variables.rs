//! The user's variables that choose among their toolchains, or change what a build or a test does.

use std::collections::BTreeMap;
use std::path::Path;

use crate::secrets::leaks::is_harmless;

/// One that ends in `*` stands for each name that starts so.
#[rustfmt::skip]
const COME_ALONG: &[&str] = &[
    "LANG", "LANGUAGE", "LC_*", "TZ", "CI", "SOURCE_DATE_EPOCH",
    "AR", "CC", "CXX", "CFLAGS", "CPATH", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "LD_LIBRARY_PATH", "LIBRARY_PATH",
    "CMAKE_*", "MAKEFLAGS", "PKG_CONFIG_PATH",
    "CARGO_BUILD_*", "CARGO_INCREMENTAL", "CARGO_PROFILE_*", "RUSTDOCFLAGS", "RUSTFLAGS", "RUSTUP_TOOLCHAIN", "RUST_*",
    "NODE_ENV", "NODE_OPTIONS", "NODE_PATH", "NVM_BIN",
    "CONDA_DEFAULT_ENV", "CONDA_EXE", "CONDA_PREFIX", "DJANGO_SETTINGS_MODULE", "PYENV_VERSION", "PYTEST_ADDOPTS",
    "PYTHON*", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON", "VIRTUAL_ENV",
    "CGO_*", "GO111MODULE", "GOARCH", "GODEBUG", "GOEXPERIMENT", "GOFLAGS", "GONOSUMDB", "GOOS", "GOPRIVATE",
    "GOPROXY", "GOROOT", "GOTOOLCHAIN", "GOWORK",
    "CLASSPATH", "GRADLE_OPTS", "JAVA_HOME", "JAVA_OPTS", "JAVA_TOOL_OPTIONS", "MAVEN_ARGS", "MAVEN_HOME", "MAVEN_OPTS",
    "BUNDLE_GEMFILE", "RAILS_ENV", "RBENV_VERSION", "RUBYLIB", "RUBYOPT",
];

/// Gives them, and adds to `remarks` each that stays out for what it holds.
pub(super) fn of_the_user(remarks: &mut Vec<String>) -> BTreeMap<String, String> {
    let fits =
        |name: &str, own: &str| own.strip_suffix('*').map_or(name == own, |start| name.starts_with(start));
    let all =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut found = BTreeMap::from_iter(all.filter(|(name, _)| COME_ALONG.iter().any(|own| fits(name, own))));
    found.retain(|name, value| {
        // A long path can look as random as a key.
        let comes = is_harmless(name, value) || value.split(':').all(|part| Path::new(part).exists());
        remarks.extend((!comes).then(|| format!("${name} looks like a secret, and stays outside")));
        comes
    });
    found
}
