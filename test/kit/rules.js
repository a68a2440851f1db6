import { cli, scratch } from "./machine.js";

export const rule = (condition, denial = '{"code": "frozen", "message": "It is frozen"}', name = "hopgate.site") =>
  `package ${name}\n\ndeny contains ${denial} if {\n\t${condition}\n}\n`;
export const FREEZE = rule('input.task.actions[_].scope == "crm.export"');
export const act = (service, scope, args) => service.chain.grant(["crm.*"]).act(scope, { args });
export const check = (files, command = "test") => cli(["policy", command, scratch(files), "--json"]);
