import type { ModelOptions } from '../models/loadable.js';
import * as signature from '../models/signature.js';

export async function readSignature(path: string, options: ModelOptions) {
  const model = await signature.readSignature(path, options);
  return { ...model, loaded: { file: { format: model.needsPlan ? 'plan' : model.format } } };
}
