//! The router, as a program that this package's benchmarks and tests can name.

fn main() -> std::process::ExitCode {
    tool_guardian::main()
}
