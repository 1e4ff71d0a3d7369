//! Finds a kernel for a VM, and the modules that it needs.

use std::fs;
use std::path::{Path, PathBuf};

const VARIABLE: &str = "PROOFRANGE_KERNEL";
const DRIVERS: [&str; 5] = ["virtio_pci", "virtio_console", "virtio_net", "9pnet_virtio", "9p"];

pub(super) struct Kernel {
    pub image: PathBuf,
    /// In the order that they must be loaded in.
    pub modules: Vec<PathBuf>,
}

impl Kernel {
    /// The one that the variable names, or else the newest of this machine's that will do.
    pub fn find() -> Result<Self, String> {
        let mut images: Vec<PathBuf> = match std::env::var_os(VARIABLE) {
            Some(image) => vec![image.into()],
            None => {
                let within =
                    |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
                let in_boot = within("/boot").filter(|file| file.to_string_lossy().contains("/vmlinuz-"));
                in_boot
                    .chain(
                        within("/lib/modules")
                            .map(|folder| folder.join("vmlinuz"))
                            .filter(|file| file.exists()),
                    )
                    .collect()
            }
        };
        images
            .sort_by_key(|image| std::cmp::Reverse(image.metadata().and_then(|about| about.modified()).ok()));
        let mut causes = Vec::new();
        for image in images {
            match Self::at(&image) {
                Ok(kernel) => return Ok(kernel),
                Err(cause) => causes.push(format!("{}: {cause}", image.display())),
            }
        }
        Err(format!(
            "{}; name one in ${VARIABLE}",
            causes.first().map_or("this machine has none", String::as_str)
        ))
    }

    fn at(image: &Path) -> Result<Self, String> {
        let image =
            fs::File::open(image).and_then(|_| image.canonicalize()).map_err(|error| error.to_string())?;
        let name = image.file_name().unwrap_or_default().to_string_lossy();
        let folder = match name.strip_prefix("vmlinuz-") {
            Some(version) => image.with_file_name("../lib/modules").join(version),
            None => image.with_file_name(""),
        };
        let needs = fs::read_to_string(folder.join("modules.dep"))
            .map_err(|_| format!("{} has no modules.dep", folder.display()))?;
        let built_in = fs::read_to_string(folder.join("modules.builtin")).unwrap_or_default();
        let mut modules = Vec::new();
        for driver in DRIVERS {
            let is_it = |line: &&str| {
                line.split(':').next().is_some_and(|file| file.contains(&format!("/{driver}.ko")))
            };
            match needs.lines().find(is_it) {
                Some(line) => {
                    for file in line
                        .split([':', ' '])
                        .rev()
                        .filter(|file| !file.is_empty())
                        .map(|file| folder.join(file))
                    {
                        modules.extend((!modules.contains(&file)).then_some(file));
                    }
                }
                None if built_in.lines().any(|line| is_it(&line)) => {}
                None => return Err(format!("it lacks the driver {driver}")),
            }
        }
        Ok(Self { image, modules })
    }
}
