//! The `amiga-fleet-mcp` command.

fn main() -> std::process::ExitCode {
    amiga_fleet_mcp::cli::main()
}
