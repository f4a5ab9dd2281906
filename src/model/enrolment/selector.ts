import type { LabelSelector, StringMap } from '../kubernetes.ts';

type Requirement = NonNullable<LabelSelector['matchExpressions']>[number];

function requirements({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  return [
    ...Object.entries(matchLabels).map(([key, value]): Requirement => ({
      key,
      operator: 'In',
      values: [value],
    })),
    ...matchExpressions,
  ];
}

export function selects(selector: LabelSelector, labels: StringMap = {}): boolean {
  return requirements(selector).every(({ key, operator, values = [] }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const listed = value !== undefined && values.includes(value);
    return { In: listed, NotIn: !listed, Exists: value !== undefined, DoesNotExist: value === undefined }[
      operator
    ];
  });
}

/** False if it selects an object without labels, as an empty selector does. */
export function requiresLabel(selector: LabelSelector): boolean {
  return !selects(selector, {});
}

/** The selector as a query string. Its syntax has no escaping, so keys and values must be valid labels. */
export function formatSelector(selector: LabelSelector): string {
  return requirements(selector)
    .map(({ key, operator, values = [] }) => {
      const list = `(${values.join(',')})`;
      return { In: `${key} in ${list}`, NotIn: `${key} notin ${list}`, Exists: key, DoesNotExist: `!${key}` }[
        operator
      ];
    })
    .join(',');
}
