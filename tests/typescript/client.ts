// The code that a caller writes first. It must compile under --strict with no cast, and prints what it was told.
import createClient from "openapi-fetch";
import type { operations, paths } from "./lowdim.js";

declare const process: { argv: string[] };
const client = createClient<paths>({ baseUrl: process.argv[2] });
const body = { columns: ["x", "y"], data: [[2, 0], [-2, 0], [0, 1], [0, -1]] };

const { data, error } = await client.POST("/v1/pca", { body });
if (!data) throw new Error(error?.detail);
const eigenvalues: number[] = data.eigenvalues;
const path = { model: data.id! };

const placed = await client.POST("/v1/models/{model}/transform", { params: { path }, body: { data: [[3, 0]] } });
if (!placed.data) throw new Error(placed.error?.detail);
const coordinate: number = placed.data.data[0][0];
const header: keyof operations["transform"]["responses"][200]["headers"] = "X-Model-Id";
const isSameModel = placed.response.headers.get(header) === data.id;

const sites = { columns: ["x", "soil"], data: [[1, "a"], [2, "a"], [8, "b"], [9, "b"]] };
const tested = await client.POST("/v1/permanova", { body: { ...sites, metric: "euclidean", group: "soil" } });
const pValue: number | null | undefined = tested.data?.p_value;

const started = await client.POST("/v1/pca", { body, params: { header: { Prefer: "respond-async" } } });
const job = await client.GET("/v1/jobs/{id}", { params: { path: { id: started.data!.id! } } });
const isJob = started.response.status === 202 && job.data?.id === started.data?.id;

console.log(JSON.stringify({ eigenvalues, coordinate, isSameModel, pValue, isJob }));
