/** Parsers for the values of flags. Commander puts the flag and its value before the message. */
import { InvalidArgumentError } from 'commander';
import { NAMESPACE_NAME } from '../enrolment/rules/namespaces.ts';

export function parseNamespace(text: string): string {
  if (NAMESPACE_NAME.test(text)) return text;
  throw new InvalidArgumentError('It is not a namespace name.');
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}
