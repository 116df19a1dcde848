//! An rsync daemon at the end of a shaped line, as a baseline.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use amiga_shaper::{Line, Shape};
use anyhow::{Context, Result};

use crate::bench::machine::{Process, wait_for};
use crate::shell::{command, output_of};

pub struct Rsync {
    line: Line,
    _daemon: Process,
}

impl Rsync {
    /// Starts a daemon on loopback that stores what it is sent below `folder`.
    pub fn start(folder: &Path, shape: Shape) -> Result<Self> {
        let (files, config) = (folder.join("files"), folder.join("rsyncd.conf"));
        fs::create_dir_all(&files)?;
        // Started by root, the daemon would otherwise run as nobody.
        let user = if output_of(command("id", &["-u"])).as_deref() == Some("0") { "uid = 0\ngid = 0\n" } else { "" };
        let settings = "use chroot = no\nreverse lookup = no\nread only = no\n";
        fs::write(&config, format!("{settings}{user}[files]\npath = {}\n", files.display()))?;

        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let mut daemon = command("rsync", &["--daemon", "--no-detach", "--address=127.0.0.1"]);
        daemon.arg(format!("--port={port}")).arg("--config").arg(config).arg("--log-file").arg(folder.join("log"));
        daemon.stdin(Stdio::null()).stderr(File::create(folder.join("errors"))?);
        let daemon = Process(daemon.spawn().context("this benchmark needs rsync as its baseline; install it")?);
        wait_for("rsync listened", || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok())?;
        Ok(Self { line: Line::for_streams(port, shape)?, _daemon: daemon })
    }

    /// Sends a folder with `rsync -rc`, and returns how long that took.
    pub fn send(&self, tree: &Path) -> Result<Duration> {
        let (from, to) = (format!("{}/", tree.display()), format!("rsync://127.0.0.1:{}/files/", self.line.port));
        let began = Instant::now();
        output_of(command("rsync", &["-rc", &from, &to])).context("rsync failed")?;
        Ok(began.elapsed())
    }
}
