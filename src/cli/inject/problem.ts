/** Something to tell the manifest's author. Lines count from the start of the file. */
export interface Problem {
  line: number;
  message: string;
}

/** Input that cannot be injected. Nothing is written after one. */
export class ManifestError extends Error implements Problem {
  readonly line: number;

  constructor({ line, message }: Problem, options?: ErrorOptions) {
    super(message, options);
    this.line = line;
  }
}
