//! Images from a registry.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::logins;
use crate::store::{Recipe, Store};

fn failure(error: impl std::error::Error) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let mut causes: Vec<String> = causes.map(ToString::to_string).collect();
    causes.dedup();
    io::Error::other(causes.join(": "))
}

fn not_let_in(reference: &Reference, auth: &RegistryAuth) -> io::Error {
    let whom = match auth {
        RegistryAuth::Basic(user, _) => format!("for your stored login, `{user}`"),
        _ => "that is public; `docker login` or `podman login` stores a login".to_owned(),
    };
    io::Error::new(io::ErrorKind::NotFound, format!("{} has no such image {whom}", reference.registry()))
}

/// The one spelling of a reference.
/// The library's parser would add 35 ms to each run, for its regular expression.
pub(crate) fn in_full(name: &str) -> String {
    let is_a_registry = |(first, _): &(&str, &str)| first.contains(['.', ':']) || *first == "localhost";
    let (registry, rest) = name.split_once('/').filter(is_a_registry).unwrap_or(("docker.io", name));
    let registry = if registry == "index.docker.io" { "docker.io" } else { registry };
    let library = if registry == "docker.io" && !rest.contains('/') { "library/" } else { "" };
    let tag = if rest.contains([':', '@']) { "" } else { ":latest" };
    format!("{registry}/{library}{rest}{tag}")
}

/// The reference at the mirror of its registry, if that has one.
fn mirrored(name: &str, mirrors: &BTreeMap<String, String>) -> io::Result<Reference> {
    let reference: Reference = name.parse().map_err(failure)?;
    match mirrors.get(reference.registry()) {
        Some(mirror) => reference.whole().replacen(reference.registry(), mirror, 1).parse().map_err(failure),
        None => Ok(reference),
    }
}

/// Downloads an image into the store. A registry on this machine's loopback may speak plain HTTP.
pub(crate) fn pull(store: &Store, name: &str, mirrors: &BTreeMap<String, String>) -> io::Result<Recipe> {
    let reference = mirrored(name, mirrors)?;
    let (registry, runtime) =
        (reference.resolve_registry(), tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    // The registry's client would panic where this fails, as it does on a machine with no CA certificates.
    reqwest::Client::builder().build().map_err(failure)?;
    let auth = logins::login(reference.registry(), reference.repository());
    let auth = auth.map_or(RegistryAuth::Anonymous, |(user, password)| RegistryAuth::Basic(user, password));
    let open = |protocol| {
        let own = logins::authorities(reference.registry()).into_iter();
        let client = Client::try_from(ClientConfig {
            protocol,
            extra_root_certificates: own
                .map(|data| Certificate { encoding: CertificateEncoding::Pem, data })
                .collect(),
            connect_timeout: Some(Duration::from_secs(30)),
            read_timeout: Some(Duration::from_secs(120)),
            ..ClientConfig::default()
        })
        .map_err(failure)?;
        // The client checks a manifest against the digest that it was asked for by.
        let pulled = runtime.block_on(client.pull_image_manifest(&reference, &auth));
        let (manifest, digest) = pulled.map_err(|error| match error {
            OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::AuthenticationFailure(_) => not_let_in(&reference, &auth),
            OciDistributionError::RegistryError { envelope, .. } => {
                let why = envelope.errors.first().map_or("", |first| &first.message);
                io::Error::new(
                    io::ErrorKind::NotFound,
                    format!("the registry does not give {reference}: {why}"),
                )
            }
            other => failure(other),
        })?;
        io::Result::Ok((client, manifest, digest))
    };
    let (client, manifest, digest) = match open(ClientProtocol::Https) {
        Err(first) if matches!(registry.split(':').next(), Some("localhost" | "127.0.0.1")) => {
            let plain = open(ClientProtocol::HttpsExcept(vec![registry.to_owned()]));
            plain.map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => error,
                _ => io::Error::other(format!("{error}; and over HTTPS, {first}")),
            })
        }
        opened => opened,
    }?;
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

#[test]
fn a_mirror_takes_the_place_of_its_registry_alone() {
    let mirrors = [("docker.io".to_owned(), "mirror.test:5000/hub".to_owned())].into();
    let place = |name| mirrored(name, &mirrors).unwrap().whole();
    assert_eq!(place("debian:12"), "mirror.test:5000/hub/library/debian:12");
    assert_eq!(place("other.test/docker.io/app"), "other.test/docker.io/app:latest");
    assert_eq!(in_full("debian"), in_full("docker.io/library/debian:latest"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_completed_as_the_library_would() {
        let pinned = format!("python@sha256:{}", "a".repeat(64));
        let names = [
            "debian",
            "debian:12",
            "a/b",
            "docker.io/debian",
            "index.docker.io/library/debian:1",
            "localhost/a",
            "localhost:5000/a",
            "ghcr.io/a/b:1",
            &pinned,
        ];
        for name in names {
            assert_eq!(in_full(name), name.parse::<Reference>().unwrap().whole());
        }
    }
}
