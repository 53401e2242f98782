// Times OpenClaw's policy on the trial given on stdin. No command is run.
// OpenClaw exports the steps of its decision but not the whole, so they are put in order here.
import { globSync } from "node:fs";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const dist = process.argv[2];
const { commands, allowlist, cwd, passes } = await json(process.stdin);

// File names end in a build hash and exports are minified, but functions keep their names.
const claw = {};
for (const stem of [
  "exec-approvals-allowlist",
  "exec-approvals-authorization.kernel",
  "exec-authorization-render",
  "exec-control-command-guard",
  "exec-safe-bin-runtime-policy",
]) {
  for (const file of globSync(`${dist}/${stem}-*.mjs`)) {
    for (const value of Object.values(await import(pathToFileURL(file)))) {
      if (typeof value === "function") claw[value.name] = value;
    }
  }
}

const env = { PATH: process.env.PATH, HOME: process.env.HOME };
const { safeBins, safeBinProfiles, trustedSafeBinDirs } = claw.resolveExecSafeBinRuntimePolicy({ local: {} });
const setting = { allowlist, safeBins, safeBinProfiles, trustedSafeBinDirs, cwd, env, platform: "linux" };

async function allows(command) {
  if (await claw.rejectUnsafeExecControlShellCommand(command).then(() => false, () => true)) return false;
  const found = await claw.evaluateShellAllowlistWithAuthorization({ ...setting, command });
  const mustAsk = claw.requiresExecApproval({
    security: "allowlist",
    ask: "on-miss",
    analysisOk: found.analysisOk,
    allowlistSatisfied: found.analysisOk && found.allowlistSatisfied,
    durableApprovalSatisfied: claw.hasDurableExecApproval({ ...found, allowlist, commandText: command }),
  });
  if (mustAsk || !found.authorizationPlan) return false;
  const pinned = claw.buildAuthorizedShellCommandFromPlan({
    mode: "enforced",
    plan: found.authorizationPlan,
    segmentSatisfiedBy: found.segmentSatisfiedBy,
  });
  return pinned.ok && !claw.commandRequiresSecurityAuditSuppressionApproval({ command, cwd, env, segments: found.segments });
}

async function run(times) {
  const began = process.hrtime.bigint();
  let allowed = 0;
  while (times-- > 0) {
    for (const command of commands) if (await allows(command)) allowed++;
  }
  return { allowed, elapsedNs: Number(process.hrtime.bigint() - began) };
}

await run(1);
console.log(JSON.stringify(await run(passes)));
