//! The name by which an image is known.

use contract::Image;

/// The image's reference, its path, or the file that it is built from.
pub fn describe(image: &Image) -> String {
    match image {
        Image::Registry(name) | Image::Local(name) | Image::Kept { name, .. } => name.clone(),
        Image::Files(path) => path.display().to_string(),
        Image::Build(build) => format!("built from {}", build.file.display()),
    }
}
