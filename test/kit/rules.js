import { cli, scratch } from "./machine.js";

export const rule = (condition, denial = '{"code": "frozen", "message": "It is frozen"}', name = "hopgate.site") =>
  `package ${name}\n\ndeny contains ${denial} if {\n\t${condition}\n}\n`;
export const LARGE_PAYMENT = `package hopgate.site

needs_approval contains {"code": "large", "message": "A large payment"} if input.task.actions[_].args.amount > 500
`;
export const FREEZE = rule('input.task.actions[_].scope == "crm.export"');
export const act = (service, scope, args) => service.chain.grant(["crm.*"]).act(scope, { args });
export const check = (files, command = "test") => cli(["policy", command, scratch(files), "--json"]);
