// The main module of the npm package. The DeepSeek Harness bundle calls it too.

/** Returns the path of the router's binary, which npm has installed in the package for this platform. */
exports.binaryPath = function binaryPath() {
  const platform = `${process.platform}-${process.arch}`;
  const suffix = process.platform === "win32" ? ".exe" : "";
  try {
    return require.resolve(`tool-guardian-rs-${platform}/bin/tool-guardian${suffix}`);
  } catch (cause) {
    throw new Error(
      `the package tool-guardian-rs-${platform}, which holds the program, is not installed.\n` +
        "fix: install it together with tool-guardian-rs, and without --omit=optional. There is one for Linux with " +
        "glibc and for macOS, on x64 and arm64, and for Windows on x64. Anywhere else, build the program with Rust",
      { cause },
    );
  }
};
