/**
 * Scalars as Kubernetes reads them. Its parser, go-yaml v2, follows YAML 1.1 (`no` is false, `0440` is 288),
 * but takes `0o440` and `1e3` for numbers too, and leaves `1:30` and dates as text. No stock schema does that.
 */
import type { Scalar } from 'yaml';

export type ScalarValue = string | number | bigint | boolean | null;

const TAG = 'tag:yaml.org,2002:';
const TYPED = new Set(['int', 'float', 'bool', 'null'].map((name) => TAG + name));

const WORDS = new Map<string, ScalarValue>([
  ...words('y Y yes Yes YES true True TRUE on On ON', true),
  ...words('n N no No NO false False FALSE off Off OFF', false),
  ...words(' ~ null Null NULL', null),
  ...words('.inf .Inf .INF +.inf +.Inf +.INF', Infinity),
  ...words('-.inf -.Inf -.INF', -Infinity),
  ...words('.nan .NaN .NAN', NaN),
]);

const INTEGER = /^([-+]?)(0x[\da-f]{1,16}|0b[01]{1,64}|0o?[0-7]{1,22}|0|[1-9]\d{0,19})$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/** The node must come from the failsafe schema, where every value is text. */
export function readScalar({ value, type, tag }: Scalar): ScalarValue {
  const text = String(value);
  if (tag === `${TAG}binary`) return Buffer.from(text, 'base64').toString();
  return (tag ? TYPED.has(tag) : type === 'PLAIN') ? readPlain(text) : text;
}

/** What a scalar with no quotes and no tag means. */
export function readPlain(text: string): ScalarValue {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text)) return text;

  const bare = text.replaceAll('_', '');
  const [, sign, digits] = INTEGER.exec(bare) ?? [];
  if (digits) {
    const integer = BigInt(digits.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n);
    return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
  }
  // A commit hash such as 12e4567 is out of range, and so stays text.
  return FLOAT.test(bare) && Number.isFinite(Number(bare)) ? Number(bare) || 0 : text;
}

function words(list: string, value: ScalarValue): [string, ScalarValue][] {
  return list.split(' ').map((word) => [word, value]);
}
