// Loaded by `node --require` into each process of a project's test script. When a known test
// runner starts, this gives it the flags that write a report, so the script can run whole.
// MODEGATE_REPORT and MODEGATE_COVERAGE name the folders to write to.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const { MODEGATE_REPORT: reports, MODEGATE_COVERAGE: coverage } = process.env;
const program = path.basename(process.argv[1] || "").replace(/^_|\.[cm]?js$/g, "");
const has = (flag) => process.argv.some((word) => flag.test(word));

/** A new path in a folder, as a script may start several runners. */
function place(folder, suffix = "") {
  fs.mkdirSync(folder, { recursive: true });
  return path.join(folder, `${Date.now()}-${process.pid}${suffix}`);
}

/** A new path for a report that names files from this folder, which is noted beside it. */
function notedPlace(folder) {
  const start = place(folder);
  fs.writeFileSync(`${start}.cwd`, process.cwd());
  return start;
}

/** Has a tool's lcov.info moved beside the others when it ends, and returns its folder. */
function lcovFolder() {
  const folder = notedPlace(coverage);
  const file = path.join(folder, "lcov.info");
  // The tool's own last handler may be what writes it, so a link is made in advance.
  fs.symlinkSync(file, `${folder}.info`);
  return folder;
}

/** Takes out the script's own flags that match `valued` or `bare`, and adds ours. */
function withFlags(ours, valued = /^$/, bare = /^$/) {
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  const own = process.argv.slice(2, end);
  const kept = own.filter((word, at) => {
    const name = word.split("=")[0];
    return !valued.test(name) && !bare.test(name) && !valued.test(own[at - 1] ?? "-");
  });
  process.argv.splice(2, own.length, ...kept, ...ours);
}

const runners = {
  jest() {
    const flags = ["--ci", "--json", `--outputFile=${place(reports, ".json")}`, "--bail=0"];
    if (coverage) {
      // A threshold that the project's own command does not apply must not be turned on.
      if (!has(/^--(coverage|collectCoverage)$/)) flags.push("--coverageThreshold={}");
      flags.push("--coverage", "--coverageReporters=lcovonly");
      flags.push(`--coverageDirectory=${lcovFolder()}`);
    }
    withFlags(flags, /^--(outputFile|coverageDirectory)$/, /^--(watch|watchAll|bail|json|ci)$/);
  },
  vitest() {
    const flags = ["--run", "--reporter=default", "--reporter=junit"];
    flags.push(`--outputFile.junit=${notedPlace(reports)}.xml`);
    if (has(/^--coverage(\.enabled)?(=true)?$/) || coverage) flags.push("--coverage.enabled");
    if (coverage) {
      flags.push("--coverage.reporter=lcovonly", "--coverage.reportOnFailure");
      flags.push(`--coverage.reportsDirectory=${lcovFolder()}`);
    }
    const valued = /^--(outputFile(\.junit)?|bail|coverage\.reportsDirectory)$/;
    withFlags(flags, valued, /^(--(watch|run|coverage|coverage\.enabled)|-w)$/);
  },
  mocha() {
    const output = `--reporter-option=output=${place(reports, ".json")}`;
    const valued = /^(--reporter(-options?)?|-R|-O)$/;
    withFlags(["--no-bail", "--reporter=json", output], valued, /^(--(watch|bail)|-b|-w)$/);
  },
};

/** Node's own runner has read its flags by now, so it is started again with more. */
function restartNodeRunner() {
  const to = (name, file) => [`--test-reporter=${name}`, `--test-reporter-destination=${file}`];
  const own = process.execArgv;
  const count = (flag) => own.filter((word) => word.split("=")[0] === flag).length;
  const flags = to("junit", place(reports, ".xml"));
  if (coverage) {
    flags.push("--experimental-test-coverage", ...to("lcov", `${notedPlace(coverage)}.info`));
  }
  // With several reporters, each needs a destination.
  const lacking = count("--test-reporter") > count("--test-reporter-destination");
  const rest = lacking ? ["--test-reporter-destination=stdout"] : [];
  const words = [...flags, ...own.filter((word) => word !== "--watch"), ...rest];
  const { spawnSync } = require("node:child_process");
  const done = spawnSync(process.execPath, [...words, ...process.argv.slice(1)], {
    stdio: "inherit",
  });
  process.exit(done.status ?? 1);
}

const runner = process.execArgv.includes("--test")
  ? restartNodeRunner
  : Object.hasOwn(runners, program) && runners[program];

if (reports && runner) {
  // What the runner starts, such as its workers or a test's own runner, is left alone.
  delete process.env.MODEGATE_REPORT;
  delete process.env.MODEGATE_COVERAGE;
  runner();
} else if (coverage && (program === "c8" || program === "nyc")) {
  delete process.env.MODEGATE_COVERAGE;
  process.argv.splice(2, 0, "--reporter=lcovonly", `--report-dir=${lcovFolder()}`);
}
