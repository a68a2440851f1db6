import { queryChecker, schemaChecker } from "../../core/api/validate.js";
import { Unavailable } from "../../core/base/errors.js";
import { answerApproval, getApproval, listApprovals } from "../decide/approvals.js";
import { sendJson } from "./respond.js";
import { authenticate, withBody, type RouteContext, type Routes } from "./routes.js";

const MAX_WAITERS_OF_A_CLIENT = 200;

const checkAnswer = schemaChecker("ApprovalAnswer");
const checkWait = queryChecker("getApproval");

export function approvalRoutes(context: RouteContext): Routes {
  const { service, metrics } = context;
  const waiters = new Map<string, number>();
  const countWaiter = (client: string, change: number): void =>
    void waiters.set(client, (waiters.get(client) ?? 0) + change);
  return {
    "/v1/approvals": {
      get: async (request, response) => {
        sendJson(response, 200, await listApprovals(service, authenticate(context, request)));
      },
    },
    "/v1/approvals/:id": {
      get: async (request, response) => {
        const client = authenticate(context, request);
        const { wait = 0 } = checkWait({ ...request.query });
        if ((waiters.get(client.id) ?? 0) >= MAX_WAITERS_OF_A_CLIENT)
          throw new Unavailable("This client is waiting for too many approvals; try again shortly");
        countWaiter(client.id, 1);
        const approval = getApproval(service, client, String(request.params.id), wait, () => request.socket.destroyed);
        sendJson(response, 200, await approval.finally(() => countWaiter(client.id, -1)));
      },
      post: async (request, response) => {
        const id = String(request.params.id);
        const approval = await withBody(context, request, "approver", (body, client) =>
          answerApproval(service, client, id, checkAnswer(body)),
        );
        metrics.approvalChanged(approval.status);
        sendJson(response, 200, approval);
      },
    },
  };
}
