//! What a host is made from, and what it leaves: images, Dockerfiles, workspaces, and a guest's frames.

use std::fs;

use crate::input::{Input, scratch};

/// A tar file of the input's parts, or the bytes themselves if they have none.
pub fn archive(bytes: &[u8]) -> Vec<u8> {
    let (input, mut archive) = (Input::new(bytes), tar::Builder::new(Vec::new()));
    for (name, content) in input.parts() {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        _ = archive.append_data(&mut header, name, content);
    }
    if input.parts().next().is_some() { archive.into_inner().unwrap() } else { bytes.to_vec() }
}

/// A helper process unpacks the layers, and only the guided fuzzer serves as one. If it panics, it goes silent.
fn unpack(image: &contract::Image) {
    let cache = scratch("state/cache");
    _ = fs::remove_dir_all(&cache);
    if let Err(error) = images::Images::at(&cache, &Default::default()).unwrap().unpacked(image) {
        let is_silent = error.to_string().contains("hear from the range's helper");
        assert!(!(is_silent && cfg!(feature = "libfuzzer")), "{error}");
    }
}

pub fn image(bytes: &[u8]) {
    let file = scratch("image.tar");
    fs::write(&file, archive(bytes)).unwrap();
    unpack(&contract::Image::Files(file));
}

/// With no runner, a build fetches nothing and runs nothing.
pub fn dockerfile(bytes: &[u8]) {
    let context = scratch("context");
    Input::new(bytes).write(&context);
    let build = contract::Build { file: context.join("Dockerfile"), context, args: [].into(), target: None };
    unpack(&contract::Image::Build(build));
}

pub fn workspace(bytes: &[u8]) {
    let (input, folder) = (Input::new(bytes), scratch("workspace"));
    input.write(&folder);
    range::fuzzing::workspace(&folder);
    _ = sandbox::Account::in_image(&sandbox::Layers(vec![folder.clone()]), &input.text("user"));
    sandbox::fuzzing::mount_table(input.get("mountinfo").unwrap_or_default());
    sandbox::fuzzing::frames(input.get("frames").unwrap_or_default()).unwrap();
}
