//! Images from a registry.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::store::{Recipe, Store, read_json};

fn failure(error: impl std::error::Error) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let mut causes: Vec<String> = causes.map(ToString::to_string).collect();
    causes.dedup();
    io::Error::other(causes.join(": "))
}

/// What `docker login` or `podman login` has stored in a file.
fn login(registry: &str) -> Option<RegistryAuth> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let files = [
        variable("REGISTRY_AUTH_FILE"),
        variable("XDG_RUNTIME_DIR").map(|folder| folder.join("containers/auth.json")),
        variable("DOCKER_CONFIG")
            .or(std::env::home_dir().map(|home| home.join(".docker")))
            .map(|folder| folder.join("config.json")),
    ];
    let host = |key: &str| {
        key.trim_start_matches("https://")
            .split('/')
            .next()
            .map(|host| host.trim_start_matches("index.").to_owned())
    };
    files.into_iter().flatten().find_map(|file| {
        let all: serde_json::Value = read_json(&file).ok()?;
        let (_, entry) =
            all.get("auths")?.as_object()?.iter().find(|(key, _)| host(key) == host(registry))?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(entry.get("auth")?.as_str()?).ok()?).ok()?;
        pair.split_once(':').map(|(user, password)| RegistryAuth::Basic(user.to_owned(), password.to_owned()))
    })
}

/// Downloads an image into the store.
pub(crate) fn pull(store: &Store, reference: &str) -> io::Result<Recipe> {
    let reference: Reference = reference.parse().map_err(failure)?;
    let registry = reference.resolve_registry();
    let is_local = matches!(registry.split(':').next(), Some("localhost" | "127.0.0.1"));
    let client = Client::try_from(ClientConfig {
        protocol: if is_local {
            ClientProtocol::HttpsExcept(vec![registry.to_owned()])
        } else {
            ClientProtocol::Https
        },
        connect_timeout: Some(Duration::from_secs(30)),
        read_timeout: Some(Duration::from_secs(120)),
        ..ClientConfig::default()
    })
    .map_err(failure)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let auth = login(registry).unwrap_or(RegistryAuth::Anonymous);
    // The client checks a manifest against the digest that it was asked for by.
    let (manifest, digest) =
        runtime.block_on(client.pull_image_manifest(&reference, &auth)).map_err(failure)?;
    let mut room = store.room()?;
    for part in manifest.layers.iter().chain([&manifest.config]) {
        store.add_as(&part.digest, || {
            let (size, file) = (u64::try_from(part.size).unwrap_or_default(), store.scratch()?);
            sandbox::take_room(&mut room, size)?;
            let (mut sink, (near, far)) =
                (tokio::fs::File::from_std(file.reopen()?), tokio::io::duplex(1 << 18));
            // A part is asked for by its digest alone, since a manifest can name other hosts to fetch it from.
            let pull =
                async { client.pull_blob(&reference, part.digest.as_str(), far).await.map_err(failure) };
            let keep = async {
                match tokio::io::copy(&mut near.take(size + 1), &mut sink).await? > size {
                    true => Err(io::Error::other(format!(
                        "its part {} is larger than its manifest says",
                        part.digest
                    ))),
                    false => sink.flush().await,
                }
            };
            runtime.block_on(async { tokio::try_join!(keep, pull) })?;
            file.reopen()
        })?;
    }
    let layers = manifest.layers.into_iter().map(|layer| layer.digest).collect();
    Ok(Recipe { manifest: digest, config: manifest.config.digest, layers, sources: Vec::new() })
}
