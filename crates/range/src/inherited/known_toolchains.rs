//! Where each toolchain and package manager keeps its files. A part of a path may end in `*`.

/// One folder of a toolchain.
#[derive(Clone, Copy)]
pub(super) struct Toolchain {
    /// It counts if one of these is on the user's PATH, or if a folder on the PATH lies in it.
    pub programs: &'static [&'static str],
    /// The variable that moves the folder.
    pub variable: &'static str,
    /// The folder's usual place. A relative one counts from the home folder.
    pub usual: &'static str,
    /// What is shown of it, read-only.
    pub shown: &'static [&'static str],
    /// The installations in it, each of which may have the [`SETTINGS_OF_A_PREFIX`].
    pub prefixes: &'static [&'static str],
    pub caches: &'static [&'static str],
    pub settings: &'static [&'static str],
    pub logins: &'static [&'static str],
    /// The files that name where a package came from.
    pub remotes: &'static [&'static str],
}

/// The files in an installation to which people add their logins.
pub(super) const SETTINGS_OF_A_PREFIX: &[&str] = &[
    ".condarc",
    ".env",
    "bin/activate*",
    "bin/postactivate",
    "conda-meta/state",
    "condarc",
    "conf/settings.xml",
    "etc/conda/activate.d/*",
    "etc/npmrc",
    "pip.conf",
    "pkgs/urls*",
];

/// MCP's official memory server keeps all that it has been told in its own package, for every project.
pub(super) const NOTES_IN_A_PACKAGE: &str =
    "node_modules/@modelcontextprotocol/server-memory/dist/memory.json*";
/// Where a `node_modules` may lie under what is shown, or under a cache.
pub(super) const ABOVE_PACKAGES: &[&str] =
    &["", "lib", "*", "node/*/lib", "node-versions/*/installation/lib"];

/// A folder that has one of these is an installation and nothing else, so all of it is shown.
pub(super) const MARKS_OF_A_PREFIX: &[&str] = &[
    "bin/m2.conf",
    "conda-meta",
    "include/node/node.h",
    "lib/gradle-launcher*",
    "lib/jrt-fs.jar",
    "pkg/tool",
];

const fn at(programs: &'static [&'static str], variable: &'static str, usual: &'static str) -> Toolchain {
    Toolchain {
        programs,
        variable,
        usual,
        shown: &[],
        prefixes: &[],
        caches: &[],
        settings: &[],
        logins: &[],
        remotes: &[],
    }
}

const fn of_conda(root: Toolchain) -> Toolchain {
    Toolchain {
        caches: &["envs", "pkgs"],
        prefixes: &["envs/*"],
        remotes: &["pkgs/urls*", "pkgs/*/info/repodata_record.json", "pkgs/cache/*.state.json"],
        ..root
    }
}

const ALL: &[&str] = &["."];
const PIP: &[&str] = &["pip", "pip3", "python3"];
const NPM: &[&str] = &["npm", "pnpm", "yarn", "bun"];

pub(super) const TOOLCHAINS: &[Toolchain] = &[
    // Rust
    Toolchain { shown: ALL, ..at(&["rustup"], "RUSTUP_HOME", ".rustup") },
    Toolchain {
        shown: &["bin"],
        caches: &["registry", "git"],
        settings: &["config", "config.toml"],
        remotes: &["git/db/*/FETCH_HEAD", "git/db/*/config"],
        logins: &["credentials", "credentials.toml"],
        ..at(&["cargo"], "CARGO_HOME", ".cargo")
    },
    // Node
    Toolchain {
        shown: &["alias", "nvm-exec", "nvm.sh", "versions"],
        prefixes: &["versions/node/*"],
        ..at(&[], "NVM_DIR", ".nvm")
    },
    Toolchain {
        shown: ALL,
        prefixes: &["node-versions/*/installation"],
        ..at(&["fnm"], "FNM_DIR", ".local/share/fnm")
    },
    Toolchain { shown: ALL, prefixes: &["tools/image/node/*"], ..at(&["volta"], "VOLTA_HOME", ".volta") },
    Toolchain { caches: &["_cacache", "_npx"], ..at(NPM, "npm_config_cache", ".npm") },
    Toolchain { settings: &[".npmrc", ".yarnrc", ".yarnrc.yml"], ..at(NPM, "", ".") },
    Toolchain { caches: ALL, ..at(&["pnpm"], "PNPM_HOME", ".local/share/pnpm") },
    Toolchain { caches: ALL, ..at(&["pnpm"], "", ".cache/pnpm") },
    Toolchain { caches: ALL, ..at(&["pnpm", "yarn"], "COREPACK_HOME", ".cache/node/corepack") },
    Toolchain { caches: ALL, ..at(&["yarn"], "YARN_CACHE_FOLDER", ".cache/yarn") },
    Toolchain { caches: &["berry"], ..at(&["yarn"], "", ".yarn") },
    Toolchain {
        shown: &["bin", "install/global"],
        caches: &["install/cache"],
        ..at(&["bun"], "BUN_INSTALL", ".bun")
    },
    Toolchain { caches: ALL, ..at(NPM, "", ".cache/node-gyp") },
    Toolchain { shown: ALL, ..at(&["node", "python3"], "PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright") },
    Toolchain { shown: ALL, ..at(&["node"], "PUPPETEER_CACHE_DIR", ".cache/puppeteer") },
    Toolchain { shown: ALL, ..at(&["node"], "CYPRESS_CACHE_FOLDER", ".cache/Cypress") },
    // Python
    Toolchain {
        shown: ALL,
        prefixes: &["versions/*", "versions/*/envs/*"],
        caches: &["shims"],
        ..at(&["pyenv"], "PYENV_ROOT", ".pyenv")
    },
    Toolchain { shown: &["lib/python*"], ..at(PIP, "PYTHONUSERBASE", ".local") },
    Toolchain { caches: ALL, ..at(PIP, "PIP_CACHE_DIR", ".cache/pip") },
    Toolchain { settings: &["pip.conf"], ..at(PIP, "", ".config/pip") },
    Toolchain {
        caches: ALL,
        remotes: &["git-*/db/*/.git/FETCH_HEAD"],
        ..at(&["uv"], "UV_CACHE_DIR", ".cache/uv")
    },
    Toolchain { caches: ALL, ..at(&["uv"], "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python") },
    Toolchain {
        caches: ALL,
        remotes: &["*/uv-receipt.toml"],
        ..at(&["uv"], "UV_TOOL_DIR", ".local/share/uv/tools")
    },
    Toolchain { settings: &["uv.toml"], ..at(&["uv"], "", ".config/uv") },
    Toolchain { caches: ALL, ..at(&["poetry"], "POETRY_CACHE_DIR", ".cache/pypoetry") },
    Toolchain {
        caches: ALL,
        remotes: &["*/.git/config", "*/.git/FETCH_HEAD"],
        ..at(&["pre-commit"], "PRE_COMMIT_HOME", ".cache/pre-commit")
    },
    of_conda(at(&["conda", "mamba"], "", ".conda")),
    of_conda(at(&["micromamba"], "MAMBA_ROOT_PREFIX", "micromamba")),
    of_conda(at(&["micromamba"], "", ".local/share/mamba")),
    of_conda(at(&["micromamba"], "", ".mamba")),
    Toolchain { settings: &[".condarc"], ..at(&["conda", "mamba", "micromamba"], "", ".") },
    // Go
    Toolchain {
        caches: &["pkg/mod", "pkg/sumdb"],
        remotes: &["pkg/mod/cache/vcs/*", "pkg/mod/cache/vcs/*/config", "pkg/mod/cache/vcs/*/FETCH_HEAD"],
        ..at(&["go"], "GOPATH", "go")
    },
    Toolchain {
        caches: ALL,
        remotes: &["cache/vcs/*", "cache/vcs/*/config", "cache/vcs/*/FETCH_HEAD"],
        ..at(&["go"], "GOMODCACHE", "go/pkg/mod")
    },
    Toolchain { caches: ALL, ..at(&["go"], "GOCACHE", ".cache/go-build") },
    Toolchain { settings: &["env"], ..at(&["go"], "", ".config/go") },
    // Java
    Toolchain { shown: &["candidates"], prefixes: &["candidates/*/*"], ..at(&[], "SDKMAN_DIR", ".sdkman") },
    Toolchain {
        caches: &["repository", "wrapper"],
        settings: &["settings.xml", "toolchains.xml"],
        ..at(&["java"], "", ".m2")
    },
    Toolchain { shown: ALL, settings: &["settings.xml"], ..at(&["mvn"], "", "/etc/maven") },
    Toolchain {
        caches: &["caches", "jdks", "wrapper"],
        settings: &["gradle.properties"],
        ..at(&["java"], "GRADLE_USER_HOME", ".gradle")
    },
    // Managers of several languages
    Toolchain {
        shown: &["installs", "plugins", "shims"],
        prefixes: &["installs/*/*"],
        ..at(&["mise"], "MISE_DATA_DIR", ".local/share/mise")
    },
    Toolchain { settings: &["config.toml"], ..at(&["mise"], "", ".config/mise") },
    Toolchain { shown: ALL, prefixes: &["installs/*/*"], ..at(&["asdf"], "ASDF_DATA_DIR", ".asdf") },
    Toolchain { settings: &[".tool-versions"], ..at(&["asdf", "mise"], "", ".") },
    Toolchain { shown: ALL, caches: &["shims"], ..at(&["rbenv"], "RBENV_ROOT", ".rbenv") },
    Toolchain {
        shown: &["Cellar", "Homebrew", "bin", "include", "lib", "libexec", "opt", "sbin", "share"],
        prefixes: &["Cellar/*/*/libexec"],
        ..at(&["brew"], "HOMEBREW_PREFIX", "/home/linuxbrew/.linuxbrew")
    },
];
