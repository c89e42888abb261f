/** The REST API client. */

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message, field = "") {
    super(message);
    this.status = status;
    this.field = field;
  }
}

/** @param {string} method @param {string} path @param {unknown} [body] */
async function sendRequest(method, path, body) {
  const jsonOptions = { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const bodyOptions = body === undefined ? {} : body instanceof FormData ? { body } : jsonOptions;
  const response = await fetch(`/api${path}`, { method, ...bodyOptions }).catch(() => {
    throw new ApiError(0, "The server does not answer. Is it still running?");
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "/session") location.reload(); // the token has changed: sign in again
  const detail = (await response.json().catch(() => null))?.detail?.[0];
  if (!detail) throw new ApiError(response.status, `The server answered with error ${response.status}.`);
  const field = String(detail.loc.at(-1));
  const message = field.endsWith("_id") || field === "request" ? detail.msg : `${field}: ${detail.msg}`;
  throw new ApiError(response.status, message[0].toUpperCase() + message.slice(1), field);
}

/** @param {Response} response */
const parseJson = async (response) => (response.status === 204 ? null : response.json());

/**
 * @template {HttpMethod} Method
 * @template {string} Path
 * @param {Method} method @param {ApiPath<Method, Path>} path @param {RequestBody<Method, NoInfer<Path>>} [body]
 * @returns {Promise<ResponseBody<Method, Path>>}
 */
export const requestJson = (method, path, body) => sendRequest(method, path, body).then(parseJson);

/** @template {string} Path @param {ApiPath<"GET", Path>} path @returns {Promise<ResponseBody<"GET", Path>>} */
export const getJson = (path) => sendRequest("GET", path).then(parseJson);

/**
 * @template {string} Path
 * @param {ApiPath<"POST", Path>} path @param {RequestBody<"POST", NoInfer<Path>>} [body]
 * @returns {Promise<ResponseBody<"POST", Path>>}
 */
export const postJson = (path, body) => sendRequest("POST", path, body ?? {}).then(parseJson);

/**
 * Empty fields are omitted.
 * @template {string} Path
 * @param {ApiPath<"POST", Path>} path @param {Record<string, string | File | undefined>} fields
 * @returns {Promise<ResponseBody<"POST", Path>>}
 */
export function uploadForm(path, fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) form.append(name, value);
  return sendRequest("POST", path, form).then(parseJson);
}

/** Downloads the response under its Content-Disposition file name. @param {string} path @param {object} [body] */
export async function downloadFile(path, body) {
  const response = await sendRequest(body ? "POST" : "GET", path, body);
  const link = document.createElement("a");
  link.download = response.headers.get("content-disposition")?.match(/filename="(.*)"/)?.[1] ?? "";
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** The front of a run or a study, limited to the number of points that the page can render. @param {FrontPath} path */
export const getFront = (path) => getJson(`${path}/front?limit=50000`);
