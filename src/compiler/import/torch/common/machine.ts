export { AtenInterpreter as Machine, MissingOperator, tensorsIn, type Value } from './interpreter.js';
