/** What PyTorch's exporters note of the model that a node came from. */

import type { OnnxGraph, OnnxNode } from './schema.js';

function noteOn({ notes }: OnnxNode | OnnxGraph, name: string): string {
  return notes.find(({ key }) => key === `pkg.torch.${name}`)?.value ?? '';
}

/** The last line of the user's own source. */
export function sourceLineOf(node: OnnxNode): string | undefined {
  const lines = [...noteOn(node, 'onnx.stack_trace').matchAll(/File "([^"\n]{1,300})", line (\d+)/g)];
  const own = lines.findLast(([, file]) => !file.includes('/torch/'));
  return own && `${own[1]}:${own[2]}`;
}

/** As in `encoder.layers.0`. The older exporter has it in the node's name, as `/encoder/layers/layers.0/MatMul`. */
export function moduleOf(node: OnnxNode): string {
  const scopes = [...noteOn(node, 'onnx.name_scopes').matchAll(/'([^']*)'/g)];
  const path = node.name.split('/').slice(1, -1);
  return scopes.at(-2)?.[1] ?? path.filter((part, at) => !path[at + 1]?.startsWith(`${part}.`)).join('.');
}

/** The names of the tensors that the node's operator was given in Python, if the file says. */
export function argumentsOf(node: OnnxNode): string[] | undefined {
  const [, list] = noteOn(node, 'onnx.fx_node').split('(args = ');
  return list === undefined ? undefined : (list.match(/(?<=%)\w+/g) ?? []);
}

/** For each of those that is a parameter or a buffer, its name in the model. */
export function storedArguments(graph: OnnxGraph): Map<string, string> {
  const lines = noteOn(graph, 'export.ExportedProgram.graph_signature').matchAll(/^([pb]_\w+): \w+ target='(.*?)'/gm);
  return new Map([...lines].map(([, argument, name]) => [argument, name]));
}

/** The layer that the node is a part of, if it was exported in training mode as other operators than its own. */
export function trainingLayerOf(node: OnnxNode): string | undefined {
  const source = noteOn(node, 'onnx.class_hierarchy') + noteOn(node, 'onnx.stack_trace').trimEnd().split('\n').at(-1);
  if (/^(Bernoulli|RandomUniformLike)$/.test(node.op) && /modules\.dropout\.|dropout(\dd)?\(/.test(source))
    return 'Dropout';
  return /aten\.instance_norm\..*%b_\w+, True/.test(noteOn(node, 'onnx.fx_node')) ? 'InstanceNorm' : undefined;
}
