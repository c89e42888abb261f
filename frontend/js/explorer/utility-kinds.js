/** The kinds of utility function, and the conversion of settings to a preference request. */

/** @type {Record<Utility["kind"], {title: string, description: string, isWeighted?: boolean}>} */
export const UTILITY_KINDS = {
  linear: {
    title: "Weighted sum",
    description: "A loss on one objective is made up for at a fixed rate.",
    isWeighted: true,
  },
  chebyshev: {
    title: "Closest to the ideal (Chebyshev)",
    description: "Keeps the largest weighted shortfall small. It can pick any point of the front.",
    isWeighted: true,
  },
  product: {
    title: "Product",
    description: "Favours balance: nothing on one objective is worth nothing.",
    isWeighted: true,
  },
  "sum-of-squares": { title: "Sum of squares", description: "Favours excelling at one objective.", isWeighted: true },
  min: { title: "Worst objective (fairness)", description: "Only the worst-off objective counts.", isWeighted: true },
  "reference-point": {
    title: "Reference point",
    description: "Comes as near as it can to values that you name.",
    isWeighted: true,
  },
  lexicographic: {
    title: "Priorities (lexicographic)",
    description: "One objective after another, each up to what is enough.",
  },
  formula: { title: "Formula", description: "Your own arithmetic over the objectives." },
};

/** @param {ExplorerSettings} settings */
export function buildPreference(settings) {
  const { kind, normalised, weights, reference, order, thresholds, formula, constraints, mixtures, criterion } =
    settings;
  /** @type {Partial<Record<Utility["kind"], object>>} */
  const fieldsByKind = { "reference-point": { reference }, lexicographic: { order, thresholds }, formula: { formula } };
  const utility = /** @type {Utility} */ ({
    kind,
    normalised,
    ...(UTILITY_KINDS[kind].isWeighted && { weights }),
    ...fieldsByKind[kind],
  });
  return { utility, constraints, mixtures, criterion };
}

/** Null fields are omitted, so that they keep their current settings. @param {Utility} utility @returns {Partial<ExplorerSettings>} */
export const convertUtilityToSettings = (utility) =>
  Object.fromEntries(Object.entries(utility).filter(([, value]) => value !== null));
