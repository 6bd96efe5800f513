export { type PlainScript, scriptInProcess } from '../models/tasks.js';
