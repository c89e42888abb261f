/** Formatting of constraints, which the page calls "limits". */

const RELATIVE_TOLERANCE = 1e-7; // the tolerance in analysis/constraints.py

/** @param {Preference["constraints"]} constraints */
export function describeConstraints(constraints) {
  const phrases = constraints.map(({ objective, min, max }) => {
    if (min != null && max != null) return `${objective} between ${min} and ${max}`;
    return min != null ? `${objective} at least ${min}` : `${objective} at most ${max}`;
  });
  return phrases.join(", ");
}

/** Whether no policy meets `constraints`, and which of them a picked policy violates; "" if `choice` meets them. @param {string[]} names @param {Choice} choice @param {Constraint[]} constraints */
export function describeUnmetConstraints(names, { unmet, value, overridesPreference }, constraints) {
  const infeasibleText = unmet ? `Your limits cannot be met: ${unmet}. ` : "";
  if (!overridesPreference) return infeasibleText && `${infeasibleText}This policy comes nearest.`;
  const violated = constraints.filter(({ objective, min, max }) => {
    const mean = value[names.indexOf(objective)];
    return Math.max((min ?? -Infinity) - mean, mean - (max ?? Infinity)) > RELATIVE_TOLERANCE * Math.abs(mean);
  });
  return (
    infeasibleText + (violated.length ? `This policy is outside your limits: ${describeConstraints(violated)}.` : "")
  );
}
