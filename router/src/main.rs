fn main() -> std::process::ExitCode {
    tool_guardian::main()
}
