import './field/all-at-once.ts';
import { before, describe } from 'node:test';
import { appImage } from '../apps/images.ts';
import { controllerManager } from './field/kube-controller-manager.ts';
import { machineOsBuilder } from './field/machine-os-builder.ts';
import { multilock } from './field/multilock.ts';
import { nodeMaintenance } from './field/node-maintenance.ts';
import { ovnkubeMaster } from './field/ovnkube-master.ts';

// The cases of docs/recipes.md.
describe('from the field', { concurrency: true }, () => {
  before(() =>
    Promise.all(
      (['configmapsleases', 'controller-runtime', 'kube-controller-manager'] as const).map(appImage),
    ),
  );

  describe('machine-os-builder', machineOsBuilder);
  describe('ovnkube-master', ovnkubeMaster);
  describe('kube-controller-manager', controllerManager);
  describe('configmapsleases', multilock);
  describe('node-maintenance-operator', nodeMaintenance);
});
