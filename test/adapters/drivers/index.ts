import express from "express";
import express4 from "express4";
import type { Driver } from "../driver.js";
import { expressDriver } from "./express.js";

export const drivers: Driver[] = [
  expressDriver("Express 5", express),
  expressDriver("Express 4", express4),
];
