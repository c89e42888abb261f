// The page's own state, and the libraries that it loads as globals.

// biome-ignore lint/suspicious/noExplicitAny: the bundle comes from a Python wheel, without types
declare const Plotly: any;
declare const SwaggerUIBundle: (options: object) => void;

type TemplateRefs = Record<string, HTMLInputElement>;
type Explorer = import("../js/explorer/model.js").Explorer;

/** The API also accepts an objective's index; the page always uses its name. */
type Constraint = Preference["constraints"][number] & { objective: string };

/** The explorer's state that is stored in the URL. */
interface ExplorerSettings {
  kind: Utility["kind"];
  weights: number[];
  normalised: boolean;
  reference: number[] | null;
  order: string[] | null;
  thresholds: Record<string, number>;
  formula: string;
  constraints: Constraint[];
  mixtures: boolean;
  criterion: Preference["criterion"];
  picked: string | null;
  view: string;
  axes: number[];
  slider: number;
}

/** The result of /select, or a point or a mixture that the user picked. */
interface Choice extends Confirmation, Partial<Omit<PolicySelection, keyof Confirmation>> {
  policy_id: string;
  value: number[];
  /** The user picked this policy, and the preference selects another. */
  overridesPreference?: boolean;
}

/** The shown policy with the preference in force when it was selected. Later input does not change it. */
interface Decision {
  choice: Choice;
  preference: Explorer["preference"];
}

interface StudyState {
  study: Study;
  front: Front;
  comparison: StudyComparison;
  signal: AbortSignal;
}

/** One kind of plot of the front. */
interface FrontView {
  buildFigure(
    explorer: Explorer,
    zoomRanges: number[][] | null,
    plot: HTMLElement,
  ): { traces: object[]; layout: object; note?: string };
  markChoice(explorer: Explorer, overlay: import("../js/explorer/plots/overlay.js").Overlay): void;
  getBrushConstraints?(explorer: Explorer, box: { x: number[]; y: number[] }): Constraint[];
}
