// Request and response types, looked up by route in the declarations that `npm run check` generates from OpenAPI.

type OpenApiPaths = import("../../build/openapi.js").paths;
type HttpMethod = "GET" | "POST" | "PATCH" | "DELETE";

/** Replaces each parameter, written as `{name}` or interpolated as `${string}`, with `{}`. */
type RoutePattern<Path> = Path extends `${infer Segment}/${infer Rest}`
  ? `${RoutePattern<Segment>}/${RoutePattern<Rest>}`
  : string extends Path
    ? "{}"
    : Path extends `{${string}}`
      ? "{}"
      : Path & string;
type Routes = { [Path in keyof OpenApiPaths as RoutePattern<Path>]: OpenApiPaths[Path] };

/** The operation at `Path`, which is relative to /api and may have a query; `never` if there is none. */
type Operation<Method extends HttpMethod, Path> = Path extends `${infer Route}?${string}`
  ? Operation<Method, Route>
  : NonNullable<Routes[`/api${RoutePattern<Path>}` & keyof Routes][Lowercase<Method>]>;

/** `Path` if the API has that operation, so that an unknown route is a type error. */
type ApiPath<Method extends HttpMethod, Path> = [Operation<Method, Path>] extends [never] ? never : Path;

type JsonContent<Message> = Message extends { content: { "application/json": infer Body } } ? Body : never;
/** The server serialises fields that have defaults too, although the schema lists them as optional. */
type DeepRequired<Value> = Value extends object ? { [Key in keyof Value]-?: DeepRequired<Value[Key]> } : Value;
type SuccessBody<Responses> = Responses extends { 204: unknown }
  ? null
  : DeepRequired<JsonContent<Responses[keyof Responses & (200 | 201)]>>;

type RequestBody<Method extends HttpMethod, Path> = JsonContent<Operation<Method, Path>["requestBody"]>;
type ResponseBody<Method extends HttpMethod, Path> = SuccessBody<Operation<Method, Path>["responses"]>;

/** The prefix of the routes that runs and studies' merged fronts have in common. */
type FrontPath = `/runs/${string}` | `/studies/${string}`;

type Run = ResponseBody<"GET", "/runs/{run_id}">;
type Front = ResponseBody<"GET", "/runs/{run_id}/front">;
type Point = Front["points"][number];
type Confirmation = Pick<Point, "confirmed" | "unconfirmed_reason">;
type Region = ResponseBody<"GET", "/runs/{run_id}/regions">["items"][number];
type Indicators = ResponseBody<"GET", "/runs/{run_id}/indicators">;
type PolicySelection = ResponseBody<"POST", "/runs/{run_id}/select">;
type Explanation = ResponseBody<"POST", "/runs/{run_id}/explain">;
type Elicitation = ResponseBody<"POST", "/runs/{run_id}/question">;
type Equilibrium = ResponseBody<"POST", "/runs/{run_id}/equilibrium">;
type Rollout = ResponseBody<"POST", "/policies/{policy_id}/rollout">;
type SavedChoice = ResponseBody<"GET", "/choices/{choice_id}">;
type Study = ResponseBody<"GET", "/studies/{study_id}">;
type StudyComparison = ResponseBody<"GET", "/studies/{study_id}/comparison">;
type StudyGroup = StudyComparison["groups"][number];
type Interval = StudyGroup["figures"][string];
type Band = StudyGroup["regret"][number];
type AlgorithmSpec = ResponseBody<"GET", "/algorithms">["items"][number];
type ImportPreview = ResponseBody<"POST", "/imports/preview">;
type WorkerStatus = ResponseBody<"GET", "/workers">["items"][number];

type Preference = Required<Omit<RequestBody<"POST", "/runs/{run_id}/select">, "nearest">>;
type Utility = Preference["utility"];
type UtilityFamily = RequestBody<"POST", "/runs/{run_id}/solution-set">["family"];
type PairwiseAnswer = NonNullable<RequestBody<"POST", "/runs/{run_id}/question">["answers"]>[number];
