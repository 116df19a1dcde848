//! Gets what the PowerPC build and its tests need, or says exactly how to.

use std::path::PathBuf;
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::shell::{command, output_of, run, workspace_root};

const PYTHON_CLIENT: &str = "mcp==2.4.1";
const TYPESCRIPT_CLIENT: &str = "@modelcontextprotocol/client@2.6.0";
const LIBRARY: &str = "lib/rustlib/src/rust/library";

fn downloads_dir() -> PathBuf {
    workspace_root().join("target").join("prerequisites")
}

fn sysroot() -> Result<PathBuf> {
    output_of(command("rustc", &["--print", "sysroot"])).map(PathBuf::from).context("rustc is not on the PATH")
}

/// The folder of the standard library's source, wherever that is.
pub fn rust_library() -> Result<PathBuf> {
    Ok(rust_source()?.unwrap_or(sysroot()?.join(LIBRARY)))
}

/// Makes the standard library's source available. Returns its folder if rustup does not hold it.
pub fn rust_source() -> Result<Option<PathBuf>> {
    if sysroot()?.join(LIBRARY).is_dir() {
        return Ok(None);
    }
    let banner = output_of(command("rustc", &["--version"])).unwrap_or_default();
    let version = banner.split_whitespace().nth(1).context("rustc gave no version")?;
    let prefix = downloads_dir().join(format!("rust-src-{version}"));
    if prefix.join(LIBRARY).is_dir() {
        return Ok(Some(prefix.join(LIBRARY)));
    }
    if run(command("rustup", &["component", "add", "rust-src"])).is_ok() {
        return Ok(None);
    }
    let package = format!("rust-src={version}");
    let mut conda = command("micromamba", &["create", "--yes", "--quiet", "--no-deps", "-c", "conda-forge", &package]);
    conda.arg("--prefix").arg(&prefix);
    run(conda).context("the standard library's source is missing; run: rustup component add rust-src")?;
    Ok(Some(prefix.join(LIBRARY)))
}

/// Unicorn's build needs cmake and libclang. They are installed only where we already are root.
pub fn unicorn_build_tools() -> Result<()> {
    let has_apt = output_of(command("apt-get", &["--version"])).is_some();
    let has_cmake = output_of(command("cmake", &["--version"])).is_some();
    // Elsewhere libclang has too many possible homes; bindgen says so if it finds none.
    let lacks_libclang = has_apt && env::var_os("LIBCLANG_PATH").is_none() && !debian_has_libclang();
    if has_cmake && !lacks_libclang {
        return Ok(());
    }
    if !has_apt {
        bail!("os4run needs cmake and libclang; run `brew install cmake` or `sudo dnf install cmake clang-devel`");
    }
    if output_of(command("id", &["-u"])).as_deref() != Some("0") {
        bail!("os4run needs cmake and libclang; run: sudo apt-get install cmake libclang-dev pkg-config");
    }
    apt_install(&["cmake", "libclang-dev", "pkg-config"])
}

/// Rust's library for that target, and a C compiler for the crates that have C. That is installed only where we are root.
pub fn windows_compilers(target: &str) -> Result<()> {
    const PACKAGE: &str = "gcc-mingw-w64-x86-64-win32";
    run(command("rustup", &["target", "add", target]))?;
    if output_of(command("x86_64-w64-mingw32-gcc", &["--version"])).is_some() {
        return Ok(());
    }
    if output_of(command("id", &["-u"])).as_deref() != Some("0") {
        bail!("checking for Windows needs MinGW; run: sudo apt-get install {PACKAGE}");
    }
    apt_install(&[PACKAGE])
}

pub fn for_tests() -> Result<()> {
    python_client()?;
    typescript_client()?;
    qemu()?;
    // They make ISO images with xorriso, and check our archives with lhasa. The manual's examples use jq.
    programs(&["xorriso", "lhasa", "jq"])
}

/// The tests start real QEMU. It is installed only where we already are root.
fn qemu() -> Result<()> {
    const PACKAGES: [&str; 3] = ["qemu-system-ppc", "qemu-utils", "ipxe-qemu"];
    let has = |program: &str| output_of(command(program, &["--version"])).is_some();
    if has("qemu-system-ppc") && has("qemu-img") {
        return Ok(());
    }
    if !has("apt-get") {
        bail!("the tests need QEMU; run `brew install qemu` or `sudo dnf install qemu-system-ppc qemu-img`");
    }
    if output_of(command("id", &["-u"])).as_deref() != Some("0") {
        bail!("the tests need QEMU; run: sudo apt-get install {}", PACKAGES.join(" "));
    }
    // A qemu-utils from backports conflicts with the emulator, and apt replaces it only if it is not asked for too.
    apt_install(&["qemu-system-ppc", "ipxe-qemu"])?;
    if has("qemu-img") { Ok(()) } else { apt_install(&["qemu-utils"]) }
}

/// Each is in a package of its own name.
pub fn programs(names: &[&str]) -> Result<()> {
    // lhasa has no option that only succeeds.
    let has = |program: &str| command(program, &["--version"]).output().is_ok();
    if names.iter().copied().all(has) {
        return Ok(());
    }
    if !has("apt-get") {
        bail!("this needs {}; install the packages of those names", names.join(" and "));
    }
    if output_of(command("id", &["-u"])).as_deref() != Some("0") {
        bail!("this needs {}; run: sudo apt-get install {}", names.join(" and "), names.join(" "));
    }
    apt_install(names)
}

/// The tests run ARexx scripts in Regina. To be called once `amiga-rexx` has been built.
pub fn regina() -> Result<()> {
    if output_of(command(crate::shell::output_dir().join("amiga-rexx"), &["--probe"])).is_some() {
        return Ok(());
    }
    if output_of(command("apt-get", &["--version"])).is_none() {
        bail!(
            "the tests need the library of Regina REXX; run `brew install regina-rexx` or `sudo dnf install regina-rexx`"
        );
    }
    if output_of(command("id", &["-u"])).as_deref() != Some("0") {
        bail!("the tests need Regina REXX; run: sudo apt-get install libregina3");
    }
    apt_install(&["libregina3"])
}

/// A detailed photograph of 1920 by 1200, from Debian's wallpapers. The package is unpacked, and not installed.
pub fn photograph() -> Result<PathBuf> {
    const PACKAGE: &str = "mate-backgrounds";
    const INSTALLED: &str = "usr/share/backgrounds/mate/nature/RainDrops.jpg";
    let (file, folder) = (downloads_dir().join("photograph.jpg"), downloads_dir().join(PACKAGE));
    if file.exists() {
        return Ok(file);
    }
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    let mut download = command("apt-get", &["download", "-qq", PACKAGE]);
    download.current_dir(&folder);
    run(download).with_context(|| format!("copy /{INSTALLED} from the package {PACKAGE} to {}", file.display()))?;
    let package = fs::read_dir(&folder)?.next().context("apt-get has downloaded nothing")??.path();
    let mut unpack = command("dpkg-deb", &["--extract"]);
    unpack.arg(package).arg(&folder);
    run(unpack)?;
    fs::rename(folder.join(INSTALLED), &file)?;
    fs::remove_dir_all(folder)?;
    Ok(file)
}

fn debian_has_libclang() -> bool {
    let folders = fs::read_dir("/usr/lib").into_iter().flatten().flatten();
    folders.into_iter().any(|folder| folder.path().join("lib/libclang.so").exists())
}

fn apt_install(packages: &[&str]) -> Result<()> {
    // apt fails at once if another has its lock.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    run(command("apt-get", &["update", "-qq"]))?;
    let mut install = command("apt-get", &["install", "-y", "-qq", "--no-install-recommends"]);
    install.args(packages).env("DEBIAN_FRONTEND", "noninteractive");
    run(install)
}

/// Puts the official Python MCP client where the tests look for it.
fn python_client() -> Result<()> {
    let environment = downloads_dir().join("python");
    let marker = environment.join(PYTHON_CLIENT);
    if marker.exists() {
        return Ok(());
    }
    let mut create = command("python3", &["-m", "venv", "--clear"]);
    create.arg(&environment);
    run(create).context("the tests need Python 3.11 or later with venv; run: sudo apt-get install python3-venv")?;
    run(command(environment.join("bin/python"), &["-m", "pip", "install", "--quiet", PYTHON_CLIENT]))?;
    Ok(fs::write(marker, "")?)
}

/// The same for the official TypeScript client.
fn typescript_client() -> Result<()> {
    let folder = downloads_dir().join("node");
    let marker = folder.join(TYPESCRIPT_CLIENT.replace('/', "-"));
    if marker.exists() {
        return Ok(());
    }
    let mut install = command("npm", &["install", "--silent", "--no-audit", "--no-fund", TYPESCRIPT_CLIENT]);
    install.arg("--prefix").arg(&folder);
    run(install).context("the tests need Node.js 20 or later with npm; run: sudo apt-get install npm")?;
    Ok(fs::write(marker, "")?)
}
