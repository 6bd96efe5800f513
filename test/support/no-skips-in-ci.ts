/** Says which tests were skipped, and in CI makes that a failure. */
export default class NoSkipsInCi {
  onTestRunEnd(modules) {
    const skipped = modules.flatMap((module) => [...module.children.allTests('skipped')]);
    const suites = new Set(skipped.map((test) => test.fullName.split(' > ')[0]));
    for (const suite of suites) console.warn(`Skipped, as this machine lacks what it needs (see .ci/run): ${suite}`);
    if (suites.size && process.env.CI) process.exitCode = 1;
  }
}
