/** The images of the test apps, but for client-go's, which the harness has. Each is built at its first use. */
import { existsSync, globSync } from 'node:fs';
import { cp, mkdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import {
  CACHE,
  cached,
  copyProgram,
  exec,
  goLayer,
  hashOf,
  loadImage,
  ROOT,
  type Image,
} from '../lab/index.ts';

const APPS = join(ROOT, 'test/apps');

/** Tests that run meanwhile have deadlines to meet. */
const build: typeof exec = (program, args, options) => exec('nice', ['-n', '19', program, ...args], options);

/** Installs the programs of test/apps/<app>/environment.yml, and gives their prefix. */
async function programsOf(app: string): Promise<string> {
  const file = `test/apps/${app}/environment.yml`;
  const prefix = join(CACHE, `${app}-${hashOf([file])}`);
  await mkdir(CACHE, { recursive: true });
  await build('flock', [`${prefix}.lock`, join(ROOT, 'test/conda-env'), file, prefix]);
  return prefix;
}

/** Copies what the libraries below `rootfs` load from outside it: the system's, and those in `prefix`. */
async function copyLibraries(rootfs: string, prefix: string): Promise<void> {
  const objects = globSync(join(rootfs, '**/*.so'));
  const report = await exec('ldd', objects, { env: { LD_LIBRARY_PATH: join(prefix, 'lib') } });
  for (const library of new Set(report.match(/\/\S*(?= \(0x)/g))) {
    if (library.startsWith(rootfs)) continue;
    const target = library.startsWith(prefix) ? join('usr/local/lib', basename(library)) : library;
    await cp(library, join(rootfs, target), { dereference: true });
  }
}

const JAVA_MODULES = [
  'java.desktop',
  'java.naming',
  'java.net.http',
  'java.sql',
  'jdk.crypto.ec',
  'jdk.unsupported',
];
/** A JVM that starts with little CPU. */
const CHEAP_JVM = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-XX:-UsePerfData'];
/** conda's JDK has certificates of its own, which a mirror of Maven Central may not be signed by. */
const SYSTEM_TRUST = '/etc/ssl/certs/java/cacerts';

const javaRuntime = (): Promise<string> =>
  cached('java', hashOf(['test/apps/java/environment.yml'], ...JAVA_MODULES), async (folder) => {
    const prefix = await programsOf('java');
    await build(join(prefix, 'lib/jvm/bin/jlink'), [
      ...CHEAP_JVM.map((flag) => `-J${flag}`),
      ...['--add-modules', JAVA_MODULES.join(','), '--output', join(folder, 'java')],
      ...['--generate-cds-archive', '--no-header-files', '--no-man-pages'],
    ]);
    await copyLibraries(folder, prefix);
  });

const javaApp = (app: string): Promise<string> =>
  cached(`java-${app}`, hashOf(['test/apps/java/*', `test/apps/java/${app}/*`]), async (folder) => {
    const prefix = await programsOf('java');
    const [jars, source] = [join(folder, 'app/lib'), join(APPS, 'java', app)];
    const trust = existsSync(SYSTEM_TRUST) ? [`-Djavax.net.ssl.trustStore=${SYSTEM_TRUST}`] : [];
    const goal = 'org.apache.maven.plugins:maven-dependency-plugin:copy-dependencies';
    await build(join(prefix, 'bin/mvn'), ['--batch-mode', '--quiet', goal, `-DoutputDirectory=${jars}`], {
      cwd: source,
      env: { JAVA_HOME: join(prefix, 'lib/jvm'), MAVEN_OPTS: [...CHEAP_JVM, ...trust].join(' ') },
    });
    await build(join(prefix, 'lib/jvm/bin/javac'), [
      ...CHEAP_JVM.map((flag) => `-J${flag}`),
      ...[
        '-cp',
        `${jars}/*`,
        '-d',
        join(folder, 'app'),
        join(APPS, 'java/App.java'),
        join(source, 'Main.java'),
      ],
    ]);
  });

const java = async (app: string): Promise<Omit<Image, 'name'>> => ({
  layers: await Promise.all([javaRuntime(), javaApp(app)]),
  entrypoint: ['/java/bin/java', ...CHEAP_JVM, '-Xmx128m', '-cp', '/app:/app/lib/*', 'Main'],
  env: { LD_LIBRARY_PATH: '/java/lib:/usr/local/lib' },
});

const pythonLayer = (): Promise<string> =>
  cached('python', hashOf(['test/apps/python/*']), async (folder) => {
    const prefix = await programsOf('python');
    const interpreter = join(prefix, 'bin/python');
    const [library = ''] = globSync('lib/python3.[0-9][0-9]', { cwd: prefix });
    const packages = join(folder, 'usr/local', library, 'site-packages');
    await copyProgram(interpreter, folder);
    await exec('cp', ['--archive', '--parents', library, join(folder, 'usr/local')], { cwd: prefix });
    await rm(packages, { recursive: true });
    const requirements = join(APPS, 'python/requirements.txt');
    await build(interpreter, ['-m', 'pip', 'install', '--quiet', '--target', packages, '-r', requirements]);
    await copyLibraries(folder, prefix);
    await cp(join(APPS, 'python/elector.py'), join(folder, 'elector.py'));
  });

const controllerManagerLayer = (): Promise<string> =>
  cached('kube-controller-manager', hashOf(['test/apps/kube-controller-manager/*']), async (folder) => {
    const prefix = await programsOf('kube-controller-manager');
    await cp(join(prefix, 'bin/kube-controller-manager'), join(folder, 'elector'));
  });

const go = async (app: string): Promise<Omit<Image, 'name'>> => ({
  layers: [await goLayer(app, 'elector')],
  entrypoint: ['/elector'],
});

/** client-go 0.38 needs a later Go than environment.yml has. Go fetches the one that the app's go.mod names. */
const recoveryLayer = (): Promise<string> =>
  cached('client-go-recovery', hashOf(['test/apps/client-go-recovery/*']), (folder) =>
    build(
      'go',
      ['build', '-trimpath', '-buildvcs=false', '-ldflags=-s -w', '-o', join(folder, 'elector'), '.'],
      {
        cwd: join(APPS, 'client-go-recovery'),
        env: { CGO_ENABLED: '0', GOTOOLCHAIN: 'auto' },
      },
    ),
  );

const recovery = async (flag: string): Promise<Omit<Image, 'name'>> => ({
  layers: [await recoveryLayer()],
  entrypoint: ['/elector', flag],
});

const BUILDERS = {
  'client-go-recovery': () => recovery('--recovery'),
  'client-go-release-on-cancel': () => recovery('--release-on-cancel'),
  'controller-runtime': () => go('controller-runtime'),
  configmapsleases: () => go('configmapsleases'),
  'java-official': () => java('official'),
  'java-fabric8': () => java('fabric8'),
  python: async () => ({
    layers: [await pythonLayer()],
    entrypoint: ['/usr/local/bin/python', '/elector.py'],
    env: { LD_LIBRARY_PATH: '/usr/local/lib' },
  }),
  'kube-controller-manager': async () => ({
    layers: [await controllerManagerLayer()],
    entrypoint: ['/elector'],
  }),
};

export type App = keyof typeof BUILDERS;

const loaded = new Map<App, Promise<string>>();

/** Loads the app into the lab, and gives the image's name. */
export function appImage(app: App): Promise<string> {
  const load = async (): Promise<string> =>
    loadImage({ name: `lab.test/${app}:1`, user: '65532', ...(await BUILDERS[app]()) });
  const image = loaded.get(app) ?? load();
  loaded.set(app, image);
  return image;
}
